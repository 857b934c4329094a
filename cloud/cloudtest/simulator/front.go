// Package simulator holds what the simulators of all cloud APIs share: serving, latency, a log of requests, faults,
// and a hook after each write. A simulator embeds a [Front], and gives it the [API] that answers.
//
// An operation is a method and a path without the version, with every number replaced by {id} and an IP address by
// {address}: "GET /servers/{id}".
package simulator

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"
)

// API is the simulated API behind a [Front].
type API struct {
	// Versions are the first segments of a path that name a version.
	Versions []string
	// Serves reports whether the API has an operation.
	Serves func(operation string) bool
	// Answer handles a request that no fault has stopped. It is called concurrently.
	Answer func(Request, http.Header) Reply
}

// Reply is an answer to a request. A zero status drops the connection, and one below 400 says that it was accepted.
type Reply struct {
	Status      int
	ContentType string
	Header      http.Header
	Body        []byte
}

// JSON is a reply with value as its body.
func JSON(status int, value any) Reply {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return Reply{Status: status, ContentType: "application/json", Body: body}
}

func (r Reply) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.Header)
	if r.ContentType != "" {
		w.Header().Set("Content-Type", r.ContentType)
	}
	w.WriteHeader(r.Status)
	_, _ = w.Write(r.Body) // The client may have left.
}

// Front takes each request through the log and the faults to the API. It is safe for concurrent use.
type Front struct {
	api API

	mu       sync.Mutex
	listener *httptest.Server
	latency  time.Duration
	faults   []*Fault
	log      []*Request

	// writing is held from before a write until its hooks have run. It is taken before any other lock.
	writing sync.Mutex
	hooks   []*func(Request)
}

// NewFront returns a Front with no latency and no faults.
func NewFront(api API) *Front { return &Front{api: api} }

// Start serves the API on a free loopback port until Close, and returns its URL, which has no version.
func (f *Front) Start() string {
	defer f.lock()()
	if f.listener == nil {
		f.listener = httptest.NewServer(f)
	}
	return f.listener.URL
}

// Close releases every held request and stops what Start began.
func (f *Front) Close() {
	f.ClearFaults()
	unlock := f.lock()
	listener := f.listener
	f.listener = nil
	unlock()
	if listener != nil {
		listener.Close()
	}
}

// SetLatency delays each request by d. Requests wait side by side.
func (f *Front) SetLatency(d time.Duration) {
	defer f.lock()()
	f.latency = d
}

func (f *Front) lock() (unlock func()) {
	f.mu.Lock()
	return f.mu.Unlock
}

// ServeHTTP answers one API request.
func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	reply := f.serve(r, body)
	if reply.Status == 0 {
		panic(http.ErrAbortHandler)
	}
	reply.write(w)
}

// exchange is one request on its way through the faults to the API.
type exchange struct {
	http    *http.Request
	request Request
	logged  *Request
	reply   Reply
}

func (f *Front) serve(r *http.Request, body []byte) Reply {
	x := &exchange{http: r, request: f.newRequest(r.Method, r.URL, body)}
	x.request.Token = credential(r)
	x.request.Filter = r.Header.Get("X-Filter")

	unlock := f.lock()
	x.logged = new(x.request)
	f.log = append(f.log, x.logged)
	faults, latency := f.faults, f.latency
	unlock()

	time.Sleep(latency)
	f.pass(x, faults)

	defer f.lock()()
	x.logged.Status, x.logged.Done = x.reply.Status, true
	return x.reply
}

func credential(r *http.Request) string {
	if user, _, isBasic := r.BasicAuth(); isBasic {
		return user
	}
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (f *Front) answer(x *exchange) {
	f.Apply(x.request, func() bool {
		x.reply = f.api.Answer(x.request, x.http.Header)
		defer f.lock()()
		x.logged.Applied = x.reply.Status < http.StatusBadRequest
		return x.logged.Applied
	})
}
