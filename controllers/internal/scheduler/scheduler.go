// Package scheduler decides which key is worked on next. It knows keys, lanes, due times and worker limits, and nothing else.
package scheduler

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"
	"time"
)

// Lane is one class of work. Lanes are numbered from the most urgent.
type Lane struct {
	// Workers limits this lane and the later ones together, so that those leave workers to the earlier ones.
	Workers int
	// Background gives the lane workers of its own, and cancels its work when the key is due in a lane that is not.
	Background bool
}

// Scheduler runs a key in the most urgent lane in which it is due, and never twice at once.
// Within a lane, the key that has been due the longest goes first.
type Scheduler[K comparable] struct {
	lanes []Lane

	mu sync.Mutex
	// timer fires at wakeAt, when something more is due.
	timer   *time.Timer
	wakeAt  time.Time
	jobs    map[K]*job[K]
	waiting [][]*ticket[K]
	running [][]*job[K]
	issued  uint64
}

type job[K comparable] struct {
	key K
	// tickets has one place for each lane.
	tickets []*ticket[K]
	// cancel is set while the job runs.
	cancel context.CancelFunc
}

// turn is a job that has been given a worker.
type turn[K comparable] struct {
	ctx  context.Context
	job  *job[K]
	lane int
}

type ticket[K comparable] struct {
	job    *job[K]
	due    time.Time
	number uint64
}

func (t *ticket[K]) compare(other *ticket[K]) int {
	return cmp.Or(t.due.Compare(other.due), cmp.Compare(t.number, other.number))
}

// New returns a Scheduler. Background lanes come last.
func New[K comparable](lanes ...Lane) *Scheduler[K] {
	return &Scheduler[K]{
		lanes: lanes, timer: time.NewTimer(0), jobs: map[K]*job[K]{},
		waiting: make([][]*ticket[K], len(lanes)), running: make([][]*job[K], len(lanes)),
	}
}

// Add asks for the key to run in a lane, unless it is due there sooner. A run withdraws what was
// asked before it in its own lane and the later ones, so the work asks again for what it still needs.
func (s *Scheduler[K]) Add(key K, lane int, due time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[key]
	if j == nil {
		j = &job[K]{key: key, tickets: make([]*ticket[K], len(s.lanes))}
		s.jobs[key] = j
	}
	if held := j.tickets[lane]; held != nil && !held.due.After(due) {
		return
	}
	s.withdraw(j, lane, lane+1)
	s.issued++
	j.tickets[lane] = &ticket[K]{j, due, s.issued}
	place, _ := slices.BinarySearchFunc(s.waiting[lane], j.tickets[lane], (*ticket[K]).compare)
	s.waiting[lane] = slices.Insert(s.waiting[lane], place, j.tickets[lane])
	if due.Before(s.wakeAt) {
		s.wake(due)
	}
}

// Remove withdraws all that was asked for the key. Work that is running goes on.
func (s *Scheduler[K]) Remove(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[key]; j != nil {
		s.withdraw(j, 0, len(s.lanes))
		s.dropIfIdle(j)
	}
}

// Due counts the keys that are due in a lane and have not begun.
func (s *Scheduler[K]) Due(lane int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.countDue(lane, time.Now())
}

// Run calls work for each key in its turn. It returns once ctx has ended and no work is running.
func (s *Scheduler[K]) Run(ctx context.Context, work func(ctx context.Context, key K, lane int)) {
	var workers sync.WaitGroup
	defer workers.Wait()
	var start func([]turn[K])
	start = func(turns []turn[K]) {
		for _, t := range turns {
			workers.Go(func() {
				// A worker goes on with the next turn itself: a goroutine for each would cost more than most checks do.
				for next := []turn[K]{t}; len(next) > 0; next = s.dispatch(ctx) {
					start(next[1:])
					work(next[0].ctx, next[0].job.key, next[0].lane)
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

// dispatch returns all that may begin now, and sets the timer for when something more is due.
func (s *Scheduler[K]) dispatch(ctx context.Context) (turns []turn[K]) {
	if ctx.Err() != nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	next := now.Add(time.Hour)
	for lane := range s.lanes {
		for _, j := range s.running[lane] {
			if urgent := j.mostUrgent(now); s.lanes[lane].Background && urgent >= 0 && !s.lanes[urgent].Background {
				j.cancel()
			}
		}
		for i := 0; i < len(s.waiting[lane]) && !s.waiting[lane][i].due.After(now) && s.hasWorker(lane); {
			t := turn[K]{job: s.waiting[lane][i].job, lane: lane}
			if t.job.cancel != nil || t.job.mostUrgent(now) != lane {
				i++
				continue
			}
			s.withdraw(t.job, lane, len(s.lanes))
			t.ctx, t.job.cancel = context.WithCancel(ctx)
			s.running[lane], turns = append(s.running[lane], t.job), append(turns, t)
		}
		if later := s.waiting[lane][s.countDue(lane, now):]; len(later) > 0 && later[0].due.Before(next) {
			next = later[0].due
		}
	}
	s.wake(next)
	return turns
}

func (s *Scheduler[K]) wake(at time.Time) {
	s.wakeAt = at
	s.timer.Reset(time.Until(at))
}

// mostUrgent returns the first lane in which the job is due, or -1.
func (j *job[K]) mostUrgent(now time.Time) int {
	return slices.IndexFunc(j.tickets, func(t *ticket[K]) bool { return t != nil && !t.due.After(now) })
}

func (s *Scheduler[K]) hasWorker(lane int) bool {
	if s.lanes[lane].Background {
		return len(s.running[lane]) < s.lanes[lane].Workers
	}
	busy := 0
	for i, limit := range slices.Backward(s.lanes) {
		if !limit.Background {
			if busy += len(s.running[i]); i <= lane && busy >= limit.Workers {
				return false
			}
		}
	}
	return true
}

func (s *Scheduler[K]) countDue(lane int, now time.Time) int {
	return sort.Search(len(s.waiting[lane]), func(i int) bool { return s.waiting[lane][i].due.After(now) })
}

func (s *Scheduler[K]) withdraw(j *job[K], fromLane, toLane int) {
	for lane := fromLane; lane < toLane; lane++ {
		if held := j.tickets[lane]; held != nil {
			// The gap is closed from the front, where nearly every ticket leaves.
			waiting := s.waiting[lane]
			place, _ := slices.BinarySearchFunc(waiting, held, (*ticket[K]).compare)
			copy(waiting[1:], waiting[:place])
			waiting[0], s.waiting[lane], j.tickets[lane] = nil, waiting[1:], nil
		}
	}
}

func (s *Scheduler[K]) finish(t turn[K]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.job.cancel()
	t.job.cancel = nil
	s.running[t.lane] = slices.DeleteFunc(s.running[t.lane], func(other *job[K]) bool { return other == t.job })
	s.dropIfIdle(t.job)
}

func (s *Scheduler[K]) dropIfIdle(j *job[K]) {
	if j.cancel == nil && !slices.ContainsFunc(j.tickets, func(t *ticket[K]) bool { return t != nil }) {
		delete(s.jobs, j.key)
	}
}
