package service

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// countdown holds the Services that something has yet to reach. The zero value holds none.
type countdown struct {
	mu   sync.Mutex
	left sets.Set[types.UID]
	// since is when it last stopped being empty.
	since time.Time
	// emptied, if set, is called with the lock held each time that the last Service is removed.
	emptied func(took time.Duration)
}

func (d *countdown) add(uid types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.left) == 0 {
		d.left, d.since = sets.New[types.UID](), time.Now()
	}
	d.left.Insert(uid)
}

func (d *countdown) remove(uid types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.left.Has(uid) && d.left.Delete(uid).Len() == 0 && d.emptied != nil {
		d.emptied(time.Since(d.since))
	}
}

func (d *countdown) has(uid types.UID) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.left.Has(uid)
}

func (d *countdown) list() []types.UID {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.left.UnsortedList()
}

// whenEmpty calls back once, now or later. Nothing may be added after it.
func (d *countdown) whenEmpty(callback func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.left) == 0 {
		callback()
	}
	d.emptied = func(time.Duration) { callback() }
}
