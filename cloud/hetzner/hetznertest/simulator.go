package hetznertest

import (
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
)

const (
	version = "v1"
	firstID = 100000
)

// Simulator is the simulated Cloud API of one account.
type Simulator struct {
	*Project
	*simulator.Front

	// Robot is the same account's API for dedicated servers, with its own URL, log and faults.
	Robot *Robot

	routes map[string]handler

	mu        sync.Mutex
	projects  []*Project
	tokens    map[string]token
	quirks    Quirks
	rateLimit int
	types     []LoadBalancerType

	running     []*action
	actionTimes map[string]time.Duration // by command; the empty one is the default
	failures    map[string][]string      // by command, the error codes of its next actions

	// One counter serves every kind of resource, so that a client that mixes two IDs up gets a 404.
	lastID, lastActionID int64
	lastIPv4             netip.Addr
	lastIPv6             int
}

// New returns a simulator with one empty project, no latency, no rate limit, and actions that take no time.
func New() *Simulator {
	s := &Simulator{
		routes:       routes(),
		tokens:       map[string]token{},
		types:        loadBalancerTypes(),
		actionTimes:  map[string]time.Duration{},
		failures:     map[string][]string{},
		lastID:       firstID,
		lastActionID: 1 << 40,
		lastIPv4:     netip.MustParseAddr("198.18.0.0"),
	}
	s.Front = simulator.NewFront(simulator.API{
		Versions: []string{version},
		Serves:   func(operation string) bool { return s.routes[operation] != nil },
		Answer:   s.answer,
	})
	s.Robot = newRobot(s)
	s.Project = s.AddProject()
	return s
}

// Endpoint serves the API on loopback until Close, and returns its URL with the version.
func (s *Simulator) Endpoint() string { return s.Start() + "/" + version }

// Close releases every held request, and stops serving both APIs.
func (s *Simulator) Close() {
	s.Front.Close()
	s.Robot.Close()
}

// lock also ends the actions whose time has come, so that nobody sees them overdue.
func (s *Simulator) lock() (unlock func()) {
	s.mu.Lock()
	s.finishDue()
	return s.mu.Unlock
}

func (s *Simulator) answer(request simulator.Request, _ http.Header) simulator.Reply {
	defer s.lock()()
	header := http.Header{}
	result, err := s.dispatch(request, header)
	reply := replyTo(request.Method, result, err)
	reply.Header = header
	return reply
}

// dispatch is the API itself: authentication, rate limit, permission, then the operation.
func (s *Simulator) dispatch(request simulator.Request, header http.Header) (any, error) {
	token, valid := s.tokens[request.Token]
	handle := s.routes[request.Operation]
	switch {
	case !valid:
		return nil, refusal(http.StatusUnauthorized, "unauthorized", "unable to authenticate")
	case !token.project.admit(header):
		return nil, throttled()
	case handle == nil || request.Version == "":
		return nil, notFound("route")
	case request.Write && token.readOnly && s.quirks.ReadOnlyIsForbidden:
		return nil, refusal(http.StatusForbidden, "forbidden", "the token may only read")
	case request.Write && token.readOnly:
		return nil, refusal(http.StatusUnauthorized, "token_readonly", "the token may only read")
	}
	return handle(&call{Project: token.project, request: request, header: header})
}
