package simulator

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
)

// Effect is what a fault does to a request. Where several faults select one request they act in the order of their
// injection, until one of them answers.
type Effect func(x *exchange, fault *Fault, proceed func())

// Fault is an injected effect.
type Fault struct {
	front   *Front
	match   Match
	effect  Effect
	limit   int // negative for none
	hits    int
	reached latch
	removed latch
	late    []*exchange // kept by Late
}

type latch struct {
	done chan struct{}
	open func()
}

func newLatch() latch {
	done := make(chan struct{})
	return latch{done: done, open: sync.OnceFunc(func() { close(done) })}
}

// Inject applies effect to every request that m selects, until the fault is removed.
func (f *Front) Inject(m Match, effect Effect) *Fault { return f.InjectN(m, effect, -1) }

// InjectN applies effect to the next n requests that m selects.
func (f *Front) InjectN(m Match, effect Effect, n int) *Fault {
	f.MustServe(m.Operation)
	fault := &Fault{front: f, match: m, effect: effect, limit: n, reached: newLatch(), removed: newLatch()}
	defer f.lock()()
	f.faults = append(f.faults, fault)
	return fault
}

// ClearFaults removes every fault.
func (f *Front) ClearFaults() {
	defer f.lock()()
	for _, fault := range f.faults {
		fault.end()
	}
	f.faults = nil
}

// Remove ends the fault and releases the requests that it holds.
func (f *Fault) Remove() {
	defer f.front.lock()()
	f.end()
	// Requests in flight still walk the old list.
	f.front.faults = slices.DeleteFunc(slices.Clone(f.front.faults), func(other *Fault) bool { return other == f })
}

func (f *Fault) end() {
	f.limit = 0
	f.removed.open()
}

// Hits is the number of requests that the fault has acted on.
func (f *Fault) Hits() int {
	defer f.front.lock()()
	return f.hits
}

// Reached is closed once a request is being held by the fault or, for other effects, has been through it.
func (f *Fault) Reached() <-chan struct{} { return f.reached.done }

func (f *Fault) claim() bool {
	defer f.front.lock()()
	if f.limit >= 0 && f.hits >= f.limit {
		return false
	}
	f.hits++
	return true
}

// pass takes a request through the faults and on to the API.
func (f *Front) pass(x *exchange, faults []*Fault) {
	for i, fault := range faults {
		if fault.match.selects(x.request) && fault.claim() {
			fault.effect(x, fault, func() { f.pass(x, faults[i+1:]) })
			fault.reached.open()
			return
		}
	}
	f.answer(x)
}

// Answer sends a reply without applying the request.
func Answer(reply Reply) Effect {
	return func(x *exchange, _ *Fault, _ func()) { x.reply = reply }
}

// GatewayJSON answers as a gateway does, with JSON that is not the API's kind of error.
func GatewayJSON(status int) Effect {
	return Raw(status, "application/json", fmt.Sprintf(`{"message":%q}`, http.StatusText(status)))
}

// HTML answers with a proxy's error page.
func HTML(status int) Effect {
	page := fmt.Sprintf("<html><body><h1>%d %s</h1></body></html>", status, http.StatusText(status))
	return Raw(status, "text/html", page)
}

// Raw answers with any body.
func Raw(status int, contentType, body string) Effect {
	return Answer(Reply{Status: status, ContentType: contentType, Body: []byte(body)})
}

// Drop closes the connection without applying the request.
func Drop() Effect { return Answer(Reply{}) }

// Applied applies the request and then spoils the reply: Applied(HTML(504)) is a gateway that gave up too early.
func Applied(then Effect) Effect {
	return func(x *exchange, fault *Fault, proceed func()) {
		proceed()
		then(x, fault, func() {})
	}
}

// LostReply applies the request and then closes the connection. Go's transport may repeat a GET by itself.
func LostReply() Effect { return Applied(Drop()) }

// Late answers at once and keeps the request until [Fault.Land]: Late(HTML(504)) is a write that outlives its gateway.
func Late(answer Effect) Effect {
	return func(x *exchange, fault *Fault, _ func()) {
		unlock := fault.front.lock()
		fault.late = append(fault.late, new(*x))
		unlock()
		answer(x, fault, func() {})
	}
}

// Land applies the requests that [Late] has kept so far, in order, even if the fault has been removed.
func (f *Fault) Land() {
	unlock := f.front.lock()
	late := f.late
	f.late = nil
	unlock()
	for _, x := range late {
		f.front.answer(x)
	}
}

// Hang neither applies nor answers the request, until the client gives up or the fault is removed.
func Hang() Effect {
	return func(x *exchange, fault *Fault, _ func()) {
		fault.reached.open()
		select {
		case <-x.http.Context().Done():
		case <-fault.removed.done:
		}
		x.reply = Reply{}
	}
}

// HoldBefore keeps the request until the fault is removed, and then applies it, even if the client has left.
func HoldBefore() Effect {
	return func(_ *exchange, fault *Fault, proceed func()) {
		fault.reached.open()
		<-fault.removed.done
		proceed()
	}
}

// HoldAfter applies the request, and keeps the reply until the fault is removed.
func HoldAfter() Effect { return Applied(HoldBefore()) }

// Before runs hook and then lets the request through. The hook may call the simulator.
func Before(hook func(Request)) Effect {
	return func(x *exchange, _ *Fault, proceed func()) {
		hook(x.request)
		proceed()
	}
}

// After runs hook once the reply is made and before it is sent: between this request and the client's next.
func After(hook func(Request)) Effect { return Applied(Before(hook)) }
