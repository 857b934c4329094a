package service

import (
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/mooring-ccm/mooring/controllers/internal/drain"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

// metadataSpacing bounds the work that an agent causes by changing labels or annotations all the time.
const metadataSpacing = 2 * time.Second

// nodeSet is the Nodes at one moment. Every Service shares it, and it is never modified.
type nodeSet struct {
	version    uint64
	candidates []*v1.Node
	excluded   map[string]string
	// all has the Nodes that are or were backends, deleted ones included.
	all []drain.Node
	// leaving has those that exist, and have a cause to leave.
	leaving []drain.Node
	// relabelled holds, by Node name, the keys of the labels that changed less than a drain period ago.
	relabelled map[string][]string
	// expires is when the first deleted Node or change of a label can be forgotten, or zero.
	expires time.Time
}

// nodeTracker follows the Nodes, as far as they matter to load balancers.
type nodeTracker struct {
	informer cache.SharedIndexInformer
	// drainPeriod is how long a deleted Node or a change of a label is remembered.
	drainPeriod time.Duration
	// backendChanges has the changes that concern most load balancers, and metadataChanges the rest.
	backendChanges, metadataChanges *bursts

	mu      sync.Mutex
	nodes   map[string]drain.Node
	version uint64
	set     nodeSet
	// relabelledAt is when each label last came, went or got another value.
	relabelledAt map[nodeLabel]time.Time
}

type nodeLabel struct{ node, key string }

func newNodeTracker(informer cache.SharedIndexInformer, drainPeriod time.Duration) *nodeTracker {
	return &nodeTracker{
		informer: informer, drainPeriod: drainPeriod, nodes: map[string]drain.Node{}, relabelledAt: map[nodeLabel]time.Time{},
		backendChanges: newBursts(0), metadataChanges: newBursts(metadataSpacing),
	}
}

func (t *nodeTracker) changed(old, node *v1.Node, atStart bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changes := t.backendChanges
	if node == nil {
		t.nodes[old.Name] = t.nodes[old.Name].See(old, false, time.Now()).Delete(time.Now())
	} else {
		known := t.nodes[node.Name]
		seen := known.See(node, atStart, time.Now())
		if old != nil && sameAsBackend(known, seen) {
			if sameMetadata(known.Node, node) {
				return
			}
			changes = t.metadataChanges
		}
		if old != nil {
			t.noteLabels(old, node)
		}
		t.nodes[node.Name] = seen
	}
	t.version++
	if !atStart {
		changes.add()
	}
}

func (t *nodeTracker) noteLabels(old, node *v1.Node) {
	for key, was := range old.Labels {
		if is, has := node.Labels[key]; !has || is != was {
			t.relabelledAt[nodeLabel{node.Name, key}] = time.Now()
		}
	}
	for key := range node.Labels {
		if _, had := old.Labels[key]; !had {
			t.relabelledAt[nodeLabel{node.Name, key}] = time.Now()
		}
	}
}

// collectRelabelled gives a new set the recent changes of labels, and forgets the rest.
func (t *nodeTracker) collectRelabelled() {
	t.set.relabelled = map[string][]string{}
	for label, at := range t.relabelledAt {
		expires := at.Add(t.drainPeriod)
		if !time.Now().Before(expires) {
			delete(t.relabelledAt, label)
			continue
		}
		t.set.relabelled[label.node] = append(t.set.relabelled[label.node], label.key)
		if t.set.expires.IsZero() || expires.Before(t.set.expires) {
			t.set.expires = expires
		}
	}
}

func (t *nodeTracker) current() nodeSet {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.set.expires.IsZero() && time.Now().After(t.set.expires) {
		t.version++
	}
	if t.set.version == t.version {
		return t.set
	}
	t.set = nodeSet{version: t.version, excluded: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(t.nodes)) {
		node := t.nodes[name]
		if node.Causes != 0 && node.DeletedAt.IsZero() {
			t.set.leaving = append(t.set.leaving, node)
		}
		switch why, expires := view.Exclusion(node.Node), node.DeletedAt.Add(t.drainPeriod); {
		case node.DeletedAt.IsZero() && why == "":
			t.set.candidates = append(t.set.candidates, node.Node)
		case node.DeletedAt.IsZero():
			if t.set.excluded[name] = why; node.Excluding == 0 {
				continue
			}
		case time.Now().After(expires):
			delete(t.nodes, name)
			continue
		case t.set.expires.IsZero() || expires.Before(t.set.expires):
			t.set.expires = expires
		}
		t.set.all = append(t.set.all, node)
	}
	t.collectRelabelled()
	return t.set
}

// stays reports whether a Node exists, and has no cause to leave.
func (t *nodeTracker) stays(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	node, known := t.nodes[name]
	return known && node.Causes == 0
}

// asLeaving adds what is known of a Node to a version that may be newer than any seen here.
func (t *nodeTracker) asLeaving(node *v1.Node) drain.Node {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.nodes[node.Name].See(node, false, time.Now())
}

func sameAsBackend(a, b drain.Node) bool {
	return a.UID == b.UID && a.Causes == b.Causes && a.NotReady == b.NotReady &&
		a.Spec.ProviderID == b.Spec.ProviderID && view.Exclusion(a.Node) == view.Exclusion(b.Node) &&
		slices.Equal(a.Status.Addresses, b.Status.Addresses) && slices.Equal(a.Spec.PodCIDRs, b.Spec.PodCIDRs)
}

func sameMetadata(a, b *v1.Node) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(withoutWitness(a), withoutWitness(b))
}

// A new user's token rewrites every witness, which changes no backend.
func withoutWitness(node *v1.Node) map[string]string {
	annotations := maps.Clone(node.Annotations)
	delete(annotations, view.WitnessAnnotation)
	return annotations
}
