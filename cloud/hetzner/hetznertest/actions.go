package hetznertest

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"
)

// The values of [Action.Status].
const (
	ActionRunning = "running"
	ActionSuccess = "success"
	ActionError   = "error"
)

// Action is a write that takes time.
type Action struct {
	ID                int64
	Command           string
	Status            string
	ErrorCode         string
	Started, Finished time.Time
	Resources         []Resource // the one that it changes comes first
}

// Resource names what an action is about.
type Resource struct {
	Type string `json:"type"`
	ID   int64  `json:"id"`
}

// task is what an action has to do. Each function may be nil.
type task struct {
	command  string
	on       Resource
	networks []int64      // those that the resource joins or leaves
	change   func() error // runs when the action starts or when it ends, as the quirks say, unless it is to fail
	finished func(errorCode string)
}

type action struct {
	Action
	task
	project *Project
	due     time.Time
	failure string // the code with which it will end
}

// SetActionTime sets how long the actions that start from now on take: those with the given commands, or else all that
// have no time of their own. A test sets a long one, and ends it with [Simulator.FinishActions].
func (s *Simulator) SetActionTime(d time.Duration, commands ...string) {
	defer s.lock()()
	if len(commands) == 0 {
		s.actionTimes[""] = d
	}
	for _, command := range commands {
		s.actionTimes[command] = d
	}
}

// FailActions makes the next n actions with a command, such as "add_target", change nothing and end with an error code.
// It replaces what was set for that command before.
func (s *Simulator) FailActions(command, code string, n int) {
	defer s.lock()()
	s.failures[command] = slices.Repeat([]string{code}, n)
}

// FinishActions ends every running action now.
func (s *Simulator) FinishActions() {
	defer s.lock()()
	for _, a := range s.running {
		a.due = time.Now()
	}
	s.finishDue()
}

// Occupy starts someone else's action on a load balancer, network or server. It changes nothing, and lasts for d.
func (p *Project) Occupy(id int64, d time.Duration) {
	defer p.sim.lock()()
	for _, kind := range []string{kindBalancer, kindNetwork, kindServer} {
		if on := (Resource{kind, id}); p.holds(on) {
			p.newAction(task{command: "change_protection", on: on}).due = time.Now().Add(d)
			return
		}
	}
	mustSucceed(notFound("resource"))
}

// Actions returns every action that the project has had, oldest first.
func (p *Project) Actions() []Action {
	defer p.sim.lock()()
	return each(p.actions, func(a *action) Action {
		copied := a.Action
		copied.Resources = slices.Clone(a.Resources)
		return copied
	})
}

func (p *Project) holds(r Resource) bool {
	switch r.Type {
	case kindServer:
		return p.servers.has(r.ID)
	case kindBalancer:
		return p.balancers.has(r.ID)
	case kindNetwork:
		return p.networks.has(r.ID)
	case kindCertificate:
		return p.certificates.has(r.ID)
	}
	return p.primaryIPs.has(r.ID)
}

// newAction records an action that is due at once.
func (p *Project) newAction(t task) *action {
	p.sim.lastActionID++
	a := &action{task: t, project: p, due: time.Now()}
	a.Action = Action{ID: p.sim.lastActionID, Command: t.command, Status: ActionRunning, Started: a.due}
	a.Resources = append([]Resource{t.on}, each(t.networks, func(id int64) Resource { return Resource{kindNetwork, id} })...)
	p.actions = append(p.actions, a)
	p.sim.running = append(p.sim.running, a)
	return a
}

// start begins an action, and returns it as the reply shows it.
func (c *call) start(t task) object {
	s, a := c.sim, c.newAction(t)
	if !c.byHand {
		a.due = a.due.Add(s.timeOf(t.command))
		a.failure = s.nextFailure(t.command)
	}
	if !s.quirks.ChangesShowLate {
		a.makeChange()
	}
	if c.byHand || s.quirks.ActionsFinishAtOnce {
		s.finishDue()
	}
	return a.render()
}

func (s *Simulator) timeOf(command string) time.Duration {
	if d, set := s.actionTimes[command]; set {
		return d
	}
	return s.actionTimes[""]
}

func (s *Simulator) nextFailure(command string) string {
	codes := s.failures[command]
	if len(codes) == 0 {
		return ""
	}
	s.failures[command] = codes[1:]
	return codes[0]
}

// makeChange does nothing the second time. A late change fails if what it needs has gone meanwhile.
func (a *action) makeChange() {
	if a.change != nil && a.failure == "" {
		if refused, ok := errors.AsType[*Error](a.change()); ok {
			a.failure = refused.Code
		}
	}
	a.change = nil
}

func (s *Simulator) finishDue() {
	now := time.Now()
	slices.SortStableFunc(s.running, func(a, b *action) int { return a.due.Compare(b.due) })
	for len(s.running) > 0 && !s.running[0].due.After(now) {
		a := s.running[0]
		s.running = s.running[1:]
		a.makeChange()
		a.Status, a.ErrorCode, a.Finished = ActionSuccess, a.failure, a.due
		if a.failure != "" {
			a.Status = ActionError
		}
		if a.finished != nil {
			a.finished(a.failure)
		}
	}
}

func (a *action) locks(r Resource) bool {
	if a.project.sim.quirks.AttachingLocksNetwork {
		return slices.Contains(a.Resources, r)
	}
	return a.on == r
}

// checkIdle refuses a write to a resource that a running action holds. A certificate's issuance holds nothing.
func (c *call) checkIdle(r Resource) error {
	busy := slices.ContainsFunc(c.sim.running, func(a *action) bool { return a.project == c.Project && a.locks(r) })
	switch {
	case !busy, c.byHand, c.sim.quirks.ActionsOverlap, r.Type == kindCertificate:
		return nil
	case r.Type == kindNetwork:
		return refusal(http.StatusConflict, "conflict", "the network is being changed, please retry")
	}
	return refusal(http.StatusLocked, "locked", "an action is already running on this "+r.Type)
}

func (c *call) checkNetworksIdle(ids []int64) error {
	return cmp.Or(each(ids, func(id int64) error { return c.checkIdle(Resource{kindNetwork, id}) })...)
}
