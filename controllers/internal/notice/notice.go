// Package notice turns problems into Warning Events without repeating them on every sync.
package notice

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/record"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

// The API server drops an Event after an hour; one that still applies is raised again before that.
const repeatAfter = 30 * time.Minute

// Board remembers what it has said about each object.
type Board struct {
	recorder record.EventRecorder
	said     *cache.Expiring
}

// NewBoard returns a Board that has said nothing.
func NewBoard(recorder record.EventRecorder) *Board {
	return &Board{recorder: recorder, said: cache.NewExpiring()}
}

// Post sets the object's current problems, and raises an Event for each that is new or due again.
func (b *Board) Post(object runtime.Object, problems ...cloud.Problem) {
	uid := uidOf(object)
	value, _ := b.said.Get(uid)
	before, _ := value.(map[cloud.Problem]time.Time)
	now := make(map[cloud.Problem]time.Time, len(problems))
	for _, problem := range problems {
		at, said := before[problem]
		if !said || time.Since(at) > repeatAfter {
			at = time.Now()
			b.recorder.Event(object, v1.EventTypeWarning, problem.Reason, problem.Error())
		}
		now[problem] = at
	}
	if len(now) == 0 {
		b.said.Delete(uid)
		return
	}
	b.said.Set(uid, now, repeatAfter)
}

// Lease returns the installation's lease, which gets the Warnings that concern no one object, or nil if it may get no Events.
func Lease(env controllers.Environment) *v1.ObjectReference {
	lease := env.Upstream.Generic.LeaderElection
	if env.Denied("events", lease.ResourceNamespace) {
		return nil
	}
	return &v1.ObjectReference{APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: "Lease", Namespace: lease.ResourceNamespace, Name: lease.ResourceName}
}

func uidOf(object runtime.Object) types.UID {
	if accessor, err := meta.Accessor(object); err == nil {
		return accessor.GetUID()
	}
	return ""
}
