package linodetest

import (
	"net/http"
	"strings"
	"sync"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
)

// Region is where Linodes, VPCs and reserved addresses are made unless a test says otherwise.
const Region = "us-ord"

// Server is the simulated API.
type Server struct {
	*Account
	*simulator.Front

	mu      sync.Mutex
	tokens  map[string]*token
	quirks  Quirks
	limits  RateLimits
	windows map[windowKey]*window

	// One counter serves every kind of object, so that a client that mixes two IDs up gets a 404.
	lastID int
	// The last addresses handed out.
	publicIPv4, privateIPv4, publicIPv6 sequence
}

// New returns a simulator with one empty account, no latency and no rate limits.
func New() *Server {
	s := &Server{
		tokens:      map[string]*token{},
		windows:     map[windowKey]*window{},
		lastID:      100000,
		publicIPv4:  newSequence("198.18.0.0"),
		privateIPv4: newSequence("192.168.128.0"),
		publicIPv6:  newSequence("2001:db8:ffff::"),
	}
	s.Front = simulator.NewFront(simulator.API{Versions: []string{"v4", "v4beta"}, Serves: serves, Answer: s.answer})
	s.Account = s.AddAccount()
	return s
}

func serves(operation string) bool {
	_, known := findRoute(operation)
	return known
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

func (s *Server) nextID() int {
	s.lastID++
	return s.lastID
}

// answer is the API itself: authentication, rate limit, scope, then the operation.
func (s *Server) answer(request Request, _ http.Header) simulator.Reply {
	defer s.lock()()
	header := http.Header{}
	reply := jsonReply(s.dispatch(request, header))
	reply.Header = header
	return reply
}

func (s *Server) dispatch(request Request, header http.Header) (any, error) {
	route, known := findRoute(request.Operation)
	if !known || request.Version == "" {
		return nil, notFound()
	}
	needed := route.scope(request.Write)
	header.Set("X-Accepted-OAuth-Scopes", needed)
	header.Set("X-OAuth-Scopes", "unknown")

	token := s.tokens[request.Token]
	if token == nil && !route.public {
		return nil, refusal(http.StatusUnauthorized, "Invalid Token")
	}
	if token == nil {
		return route.handle(newCall(s.owner, request))
	}
	header.Set("X-OAuth-Scopes", strings.Join(token.scopes, " "))
	if !s.admit(token.user, request.Operation, header) {
		return nil, refusal(http.StatusTooManyRequests, "Too many requests")
	}
	if !token.allows(needed) {
		return nil, refusal(http.StatusUnauthorized, "Your OAuth token is not authorized to use this endpoint.")
	}
	return route.handle(newCall(token.user, request))
}
