// Package scheduler decides which key is worked on next. It knows keys, priorities, due times and worker limits, and
// nothing else.
package scheduler

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"
	"time"
)

// Patience is how long work may run before it counts as stalled.
const Patience = time.Second

// Limits describes one priority. Priorities are numbered from the most urgent.
type Limits struct {
	// Workers limits this priority and the later ones together, so that those leave workers to the earlier ones.
	Workers int
	// Stalled is how many runs may go on without a worker once they have taken longer than Patience.
	// They are most likely blocked on a call, which must not hold up the other keys.
	Stalled int
	// Background gives the priority workers of its own, and cancels its work when the key is due at one that is not.
	Background bool
}

// Scheduler runs a key at the most urgent priority at which it is due, and never twice at once.
// Within a priority, the key that has been due the longest goes first.
type Scheduler[K comparable] struct {
	limits []Limits

	mu sync.Mutex
	// timer fires at wakeAt, when something more may begin.
	timer  *time.Timer
	wakeAt time.Time
	jobs   map[K]*job[K]
	// For each priority, waiting is in the order of due times, and running in the order of beginning.
	waiting [][]*ticket[K]
	running [][]*run[K]
	issued  uint64
}

// job is what has been asked for one key.
type job[K comparable] struct {
	key K
	// tickets has one place for each priority.
	tickets []*ticket[K]
	running bool
}

type ticket[K comparable] struct {
	job    *job[K]
	due    time.Time
	number uint64
}

// run is a job that has been given a worker.
type run[K comparable] struct {
	ctx      context.Context
	cancel   context.CancelFunc
	job      *job[K]
	priority int
	stallsAt time.Time
}

// New returns a Scheduler with the limits of each priority. Background ones come last.
func New[K comparable](limits ...Limits) *Scheduler[K] {
	return &Scheduler[K]{
		limits: limits, timer: time.NewTimer(0), jobs: map[K]*job[K]{},
		waiting: make([][]*ticket[K], len(limits)), running: make([][]*run[K], len(limits)),
	}
}

// Add asks for the key to run at a priority, unless it is due there sooner. A run withdraws what was
// asked before it at its own priority and the later ones, so the work asks again for what it still needs.
func (s *Scheduler[K]) Add(key K, priority int, due time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[key]
	if j == nil {
		j = &job[K]{key: key, tickets: make([]*ticket[K], len(s.limits))}
		s.jobs[key] = j
	}
	if held := j.tickets[priority]; held != nil && !held.due.After(due) {
		return
	}
	s.withdraw(j, priority, priority+1)
	s.issued++
	j.tickets[priority] = &ticket[K]{j, due, s.issued}
	place, _ := slices.BinarySearchFunc(s.waiting[priority], j.tickets[priority], (*ticket[K]).compare)
	s.waiting[priority] = slices.Insert(s.waiting[priority], place, j.tickets[priority])
	s.wakeBy(due)
}

// Remove withdraws all that was asked for the key. Work that is running goes on.
func (s *Scheduler[K]) Remove(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[key]; j != nil {
		s.withdraw(j, 0, len(s.limits))
		s.dropIfIdle(j)
	}
}

// Delayed counts the keys of a priority that are due and have not begun, and those whose work has stalled.
func (s *Scheduler[K]) Delayed(priority int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	return s.countDue(priority, now) + s.countStalled(priority, now)
}

// Run calls work for each key when it is due. It returns once ctx has ended and no work is running.
func (s *Scheduler[K]) Run(ctx context.Context, work func(ctx context.Context, key K, priority int)) {
	var workers sync.WaitGroup
	defer workers.Wait()
	var start func([]*run[K])
	start = func(runs []*run[K]) {
		for _, first := range runs {
			workers.Go(func() {
				// A worker goes on with the next run itself: a goroutine for each would cost more than most checks do.
				for next := []*run[K]{first}; len(next) > 0; next = s.dispatch(ctx) {
					start(next[1:])
					work(next[0].ctx, next[0].job.key, next[0].priority)
					s.finish(next[0])
				}
			})
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.timer.C:
			start(s.dispatch(ctx))
		}
	}
}

// dispatch returns all that may begin now, and sets the timer for when something more may.
func (s *Scheduler[K]) dispatch(ctx context.Context) (runs []*run[K]) {
	if ctx.Err() != nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.wakeAt = now.Add(time.Hour)
	for priority := range s.limits {
		s.cancelOvertaken(priority, now)
		for i := 0; i < s.countDue(priority, now) && s.hasWorker(priority, now); {
			if j := s.waiting[priority][i].job; j.running || j.mostUrgent(now) != priority {
				i++
			} else {
				runs = append(runs, s.begin(ctx, j, priority, now))
			}
		}
		if later := s.waiting[priority][s.countDue(priority, now):]; len(later) > 0 {
			s.wakeBy(later[0].due)
		}
		if busy := s.running[priority][s.countStalled(priority, now):]; len(busy) > 0 {
			s.wakeBy(busy[0].stallsAt)
		}
	}
	return runs
}

// cancelOvertaken cancels background work whose key is due for work that is not in the background.
func (s *Scheduler[K]) cancelOvertaken(priority int, now time.Time) {
	if !s.limits[priority].Background {
		return
	}
	for _, r := range s.running[priority] {
		if urgent := r.job.mostUrgent(now); urgent >= 0 && !s.limits[urgent].Background {
			r.cancel()
		}
	}
}

func (s *Scheduler[K]) hasWorker(priority int, now time.Time) bool {
	if s.limits[priority].Background {
		return s.countBusy(priority, now) < s.limits[priority].Workers
	}
	busy := 0
	for other, limits := range slices.Backward(s.limits) {
		if limits.Background {
			continue
		}
		busy += s.countBusy(other, now)
		if other <= priority && busy >= limits.Workers {
			return false
		}
	}
	return true
}

func (s *Scheduler[K]) begin(ctx context.Context, j *job[K], priority int, now time.Time) *run[K] {
	s.withdraw(j, priority, len(s.limits))
	j.running = true
	r := &run[K]{job: j, priority: priority, stallsAt: now.Add(Patience)}
	r.ctx, r.cancel = context.WithCancel(ctx)
	s.running[priority] = append(s.running[priority], r)
	return r
}

func (s *Scheduler[K]) finish(r *run[K]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.cancel()
	r.job.running = false
	s.running[r.priority] = slices.DeleteFunc(s.running[r.priority], func(other *run[K]) bool { return other == r })
	s.dropIfIdle(r.job)
}

func (s *Scheduler[K]) wakeBy(at time.Time) {
	if at.Before(s.wakeAt) {
		s.wakeAt = at
		s.timer.Reset(time.Until(at))
	}
}

func (s *Scheduler[K]) countDue(priority int, now time.Time) int {
	waiting := s.waiting[priority]
	return sort.Search(len(waiting), func(i int) bool { return waiting[i].due.After(now) })
}

func (s *Scheduler[K]) countStalled(priority int, now time.Time) int {
	running := s.running[priority]
	return sort.Search(len(running), func(i int) bool { return running[i].stallsAt.After(now) })
}

// countBusy counts the runs that hold a worker.
func (s *Scheduler[K]) countBusy(priority int, now time.Time) int {
	return len(s.running[priority]) - min(s.countStalled(priority, now), s.limits[priority].Stalled)
}

func (s *Scheduler[K]) withdraw(j *job[K], from, to int) {
	for priority := from; priority < to; priority++ {
		if held := j.tickets[priority]; held != nil {
			// The gap is closed from the front, where nearly every ticket leaves.
			waiting := s.waiting[priority]
			place, _ := slices.BinarySearchFunc(waiting, held, (*ticket[K]).compare)
			copy(waiting[1:], waiting[:place])
			waiting[0], s.waiting[priority], j.tickets[priority] = nil, waiting[1:], nil
		}
	}
}

func (s *Scheduler[K]) dropIfIdle(j *job[K]) {
	if !j.running && !slices.ContainsFunc(j.tickets, func(t *ticket[K]) bool { return t != nil }) {
		delete(s.jobs, j.key)
	}
}

// mostUrgent returns the first priority at which the job is due, or -1.
func (j *job[K]) mostUrgent(now time.Time) int {
	return slices.IndexFunc(j.tickets, func(t *ticket[K]) bool { return t != nil && !t.due.After(now) })
}

func (t *ticket[K]) compare(other *ticket[K]) int {
	return cmp.Or(t.due.Compare(other.due), cmp.Compare(t.number, other.number))
}
