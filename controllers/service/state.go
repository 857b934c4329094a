package service

import (
	"math"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/drain"
)

// state is what this process knows of one Service.
type state struct {
	// service is the newest version seen, from the informer or from our own write.
	service *v1.Service
	// unfinalized is set if the finalizer went before any deletion began, as kubectl replace makes it. Clean-up is still owed.
	unfinalized bool
	// goneAt is when it vanished with clean-up owed. unsaved is a record that could not be written to it.
	goneAt  time.Time
	unsaved string
	// editedAt is when a user last changed it, and changedAt when a sync last wrote to the cloud, or failed to.
	editedAt, changedAt time.Time

	// outOfDate is set when a sync is needed, whatever back-off the Service is in.
	outOfDate bool
	// listedSince is when the Nodes or the leader last changed, until a check or a sync has dealt with that.
	listedSince time.Time
	// notOlderThan is for the next sync, where the provider's memory is known to be in doubt.
	notOlderThan  time.Time
	noCheckBefore time.Time
	retry         retry
	// syncs counts each sync twice, at its start and at its end.
	syncs int
	// drifted is set once the provider's report of an outside change has been passed on.
	drifted bool

	// unusedNodes are the candidates that the provider last said it does not use.
	unusedNodes []string
	drain       drain.Decision
	// watched are the leaving Nodes that the request under way asks about. Only a copy of the state has them.
	watched []drain.Node
	// nodeUses is replaced, and never edited.
	nodeUses map[string]nodeUse
	read     readState
	health   healthState
	// result holds what the metrics show.
	result cloud.Result
}

// retry is the sync that the last one has asked for. The zero value is none.
type retry struct {
	at       time.Time
	priority cloud.Priority
	// failures counts the syncs in a row that ended in an error.
	failures int
	// deferredSince is set while syncs stop only so as not to wait.
	deferredSince time.Time
	// request is the last sync's, until changes holds what that sync left undone.
	request *cloud.Request
	changes changeSet
}

func (r retry) pending() bool  { return !r.at.IsZero() }
func (r retry) deferred() bool { return !r.deferredSince.IsZero() }

func (s state) needsSync() bool {
	return s.outOfDate || s.retry.pending() && !time.Now().Before(s.retry.at)
}

func (s state) isSyncing() bool { return s.syncs%2 == 1 }

// waitsForRetryAlone is true of a Service in back-off that takes no traffic, so that nothing but an edit is urgent.
func (s state) waitsForRetryAlone() bool { return s.retry.pending() && !hasAddress(s.service) }

// serviceTracker holds the state of each Service that concerns this installation.
type serviceTracker struct {
	mu     sync.Mutex
	states map[types.UID]*state
	byName map[cache.ObjectName]types.UID
	added  int
	// others holds the Services that have an address and are not this installation's to serve, such as those of an
	// excluded namespace. Their load balancers are not for the taking either.
	others map[types.UID]*v1.Service
}

func newServiceTracker() *serviceTracker {
	return &serviceTracker{
		states: map[types.UID]*state{}, byName: map[cache.ObjectName]types.UID{}, others: map[types.UID]*v1.Service{},
	}
}

// see stores what an event says of a Service, and begins to track it if it is new.
func (t *serviceTracker) see(seen state) {
	t.mu.Lock()
	defer t.mu.Unlock()
	uid := seen.service.UID
	if t.states[uid] == nil {
		// Multiples of the golden ratio lie evenly, however many there are.
		t.added++
		t.states[uid] = &state{service: seen.service, read: readState{phase: math.Mod(float64(t.added)*math.Phi, 1)}}
		t.byName[cache.MetaObjectToName(seen.service)] = uid
		delete(t.others, uid)
	}
	t.states[uid].keepNewer(seen.service)
	t.states[uid].unfinalized = seen.unfinalized
}

func (s *state) keepNewer(service *v1.Service) {
	order, err := resourceversion.CompareResourceVersion(service.ResourceVersion, s.service.ResourceVersion)
	if err != nil || order >= 0 {
		s.service = service
	}
}

func (t *serviceTracker) seeOther(service *v1.Service) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if hasAddress(service) {
		t.others[service.UID] = service
	} else {
		delete(t.others, service.UID)
	}
}

// seeGone notes that a Service no longer exists, and returns its state if it has one.
func (t *serviceTracker) seeGone(uid types.UID) state {
	t.mu.Lock()
	delete(t.others, uid)
	t.mu.Unlock()
	s, _ := t.update(uid, func(s *state) { s.goneAt = time.Now() })
	return s
}

// update edits a Service's state, if it has one, and returns a copy.
func (t *serviceTracker) update(uid types.UID, edit func(*state)) (edited state, tracked bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.states[uid]
	if s == nil {
		return state{}, false
	}
	edit(s)
	return *s, true
}

func (t *serviceTracker) get(uid types.UID) (state, bool) { return t.update(uid, func(*state) {}) }

func (t *serviceTracker) named(name cache.ObjectName) (state, bool) {
	t.mu.Lock()
	uid := t.byName[name]
	t.mu.Unlock()
	return t.get(uid)
}

func (t *serviceTracker) list() []state {
	t.mu.Lock()
	defer t.mu.Unlock()
	states := make([]state, 0, len(t.states))
	for _, s := range t.states {
		states = append(states, *s)
	}
	return states
}

func (t *serviceTracker) remove(uid types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.states[uid]; s != nil && t.byName[cache.MetaObjectToName(s.service)] == uid {
		delete(t.byName, cache.MetaObjectToName(s.service))
	}
	delete(t.states, uid)
}

// publisher returns another Service whose status publishes an address, whoever serves it.
func (t *serviceTracker) publisher(asking types.UID, address string) *v1.Service {
	t.mu.Lock()
	defer t.mu.Unlock()
	for uid, s := range t.states {
		if uid != asking && s.goneAt.IsZero() && publishes(s.service, address) {
			return s.service
		}
	}
	for uid, service := range t.others {
		if uid != asking && publishes(service, address) {
			return service
		}
	}
	return nil
}

// claimedByOthers names the Services outside this installation's scope that another installation serves.
func (t *serviceTracker) claimedByOthers() (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, service := range t.others {
		if owner(service) != "" {
			names = append(names, cache.MetaObjectToName(service).String())
		}
	}
	return names
}

func hasAddress(service *v1.Service) bool { return len(service.Status.LoadBalancer.Ingress) > 0 }

func publishes(service *v1.Service, address string) bool {
	return address != "" && slices.ContainsFunc(service.Status.LoadBalancer.Ingress, func(ingress v1.LoadBalancerIngress) bool {
		return ingress.IP == address || ingress.Hostname == address
	})
}
