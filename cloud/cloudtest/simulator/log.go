package simulator

import (
	"encoding/json"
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
	Version   string // such as "v4"; empty if the path has none
	Path      string // without the version: "/nodebalancers/123"
	Operation string // "GET /nodebalancers/{id}"
	Query     string
	Filter    string // the X-Filter header, for an API that has one
	Token     string // the bearer token, or the user of basic authentication
	Body      string
	Write     bool // any method but GET

	Done    bool // false while it is in flight
	Status  int  // zero when no reply was sent
	Applied bool // the API accepted it, whatever the client was then told
}

// String leaves out the token and the body, which may hold a key.
func (r Request) String() string { return fmt.Sprintf("%s %s -> %d", r.Method, r.Path, r.Status) }

// ByHand describes a request that a test makes directly. The body is nil, JSON in a string, or a value to marshal.
func (f *Front) ByHand(method, path string, body any) (Request, error) {
	target, err := url.Parse(path)
	if err != nil {
		return Request{}, err
	}
	if text, isText := body.(string); isText {
		return f.newRequest(method, target, []byte(text)), nil
	}
	encoded, err := json.Marshal(body)
	return f.newRequest(method, target, encoded), err
}

func (f *Front) newRequest(method string, target *url.URL, body []byte) Request {
	r := Request{Time: time.Now(), Method: method, Query: target.RawQuery, Body: string(body)}
	r.Write = method != http.MethodGet
	segments := strings.Split(strings.Trim(target.Path, "/"), "/")
	if slices.Contains(f.api.Versions, segments[0]) {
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

// IDs returns the numbers in the path, in order.
func (r Request) IDs() []int {
	var ids []int
	for segment := range strings.SplitSeq(r.Path, "/") {
		if id, err := strconv.Atoi(segment); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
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

// MustServe panics on an operation that the API does not have, so that a misspelt one cannot count zero for ever.
func (f *Front) MustServe(operation string) {
	if operation != "" && !f.api.Serves(operation) {
		panic(fmt.Sprintf("simulator: no operation %q; every number in a path is written {id}", operation))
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
func (f *Front) Requests(m Match) []Request {
	f.MustServe(m.Operation)
	unlock := f.lock()
	requests := make([]Request, len(f.log))
	for i, r := range f.log {
		requests[i] = *r
	}
	unlock()
	return slices.DeleteFunc(requests, func(r Request) bool { return !m.selects(r) })
}

// Count is the number of logged requests that m selects.
func (f *Front) Count(m Match) int { return len(f.Requests(m)) }

// CountByOperation is Count, split by operation.
func (f *Front) CountByOperation(m Match) map[string]int {
	counts := map[string]int{}
	for _, r := range f.Requests(m) {
		counts[r.Operation]++
	}
	return counts
}

// ResetLog forgets the requests that have arrived so far.
func (f *Front) ResetLog() {
	defer f.lock()()
	f.log = nil
}
