package linodetest

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Request is one entry of the request log.
type Request struct {
	Time      time.Time
	Method    string
	Version   string // "v4" or "v4beta"
	Path      string // without the version: "/nodebalancers/123"
	Operation string // "GET /nodebalancers/{id}"
	Query     string
	Filter    string // the X-Filter header
	Token     string
	Body      string
	Write     bool // any method but GET

	Done    bool // false while it is in flight
	Status  int  // zero when no reply was sent
	Applied bool // the API accepted it, whatever the client was then told
}

// String leaves out the token and the body, which may hold a key.
func (r Request) String() string { return fmt.Sprintf("%s %s -> %d", r.Method, r.Path, r.Status) }

func newRequest(method string, target *url.URL, body []byte) Request {
	r := Request{Time: time.Now(), Method: method, Query: target.RawQuery, Body: string(body), Write: method != http.MethodGet}
	segments := strings.Split(strings.Trim(target.Path, "/"), "/")
	if segments[0] == "v4" || segments[0] == "v4beta" {
		r.Version, segments = segments[0], segments[1:]
	}
	r.Path = "/" + strings.Join(segments, "/")
	for i, segment := range segments {
		if _, err := strconv.Atoi(segment); err == nil {
			segments[i] = "{id}"
		} else if _, err := netip.ParseAddr(segment); err == nil {
			segments[i] = "{address}"
		}
	}
	r.Operation = method + " /" + strings.Join(segments, "/")
	return r
}

// Match selects requests, for faults and in the log. Every field that is set must agree; the zero Match selects all.
type Match struct {
	Method    string
	Path      string // this path, without the version, and everything below it
	Operation string // exactly this operation; one that the simulator does not serve panics
	Token     string
	Writes    bool // only writes
	Status    int  // only in the log: a fault is chosen before there is a status
	Where     func(Request) bool
}

// mustBeValid keeps a misspelt operation from counting zero for ever.
func (m Match) mustBeValid() {
	if _, known := findRoute(m.Operation); m.Operation != "" && !known {
		panic(fmt.Sprintf("linodetest: no operation %q; every number in a path is written {id}", m.Operation))
	}
}

func (m Match) selects(r Request) bool {
	return (m.Method == "" || m.Method == r.Method) &&
		(m.Path == "" || strings.HasPrefix(r.Path+"/", strings.TrimSuffix(m.Path, "/")+"/")) &&
		(m.Operation == "" || m.Operation == r.Operation) &&
		(m.Token == "" || m.Token == r.Token) &&
		(!m.Writes || r.Write) &&
		(m.Status == 0 || m.Status == r.Status) &&
		(m.Where == nil || m.Where(r))
}

// Requests returns the logged requests that m selects, in order of arrival, those in flight included.
func (s *Server) Requests(m Match) []Request {
	m.mustBeValid()
	unlock := s.lock()
	requests := make([]Request, len(s.log))
	for i, r := range s.log {
		requests[i] = *r
	}
	unlock()
	return slices.DeleteFunc(requests, func(r Request) bool { return !m.selects(r) })
}

// Count is the number of logged requests that m selects.
func (s *Server) Count(m Match) int { return len(s.Requests(m)) }

// CountByOperation is Count, split by operation.
func (s *Server) CountByOperation(m Match) map[string]int {
	counts := map[string]int{}
	for _, r := range s.Requests(m) {
		counts[r.Operation]++
	}
	return counts
}

// ResetLog forgets the requests that have arrived so far.
func (s *Server) ResetLog() {
	defer s.lock()()
	s.log = nil
}
