package service

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestWhoseTurnItIsToBeReadForDrift(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const period = time.Hour
		tracker := newTracker()
		var services []*v1.Service
		add := func(name string, at phase) {
			service := &v1.Service{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
			services = append(services, service)
			tracker.update(service, func(s *state) { s.phase = at })
			time.Sleep(time.Second)
		}
		turns := func(n int) (names string) {
			for range n {
				if next := tracker.nextToRead(services, period); next != nil {
					names += next.Name
				}
				time.Sleep(time.Second)
			}
			return names
		}

		add("a", settled)
		add("x", queued)
		add("b", settled)
		assert.Equal(t, "abab", turns(4), "the settled ones, in a steady order")

		add("c", settled)
		assert.Equal(t, "cab", turns(3), "a new one first")

		add("y", syncing)
		assert.Empty(t, turns(3), "none while a change is under way")
		time.Sleep(2 * period)
		assert.Equal(t, "cab", turns(5), "unless it never ends")
	})
}
