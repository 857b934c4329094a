package backend

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/internal/recent"
)

// Candidates is what is known of the Nodes for one path and selector. It holds no Node, and must not be modified.
type Candidates struct {
	Verdicts []Verdict
	// Excluded says why each other Node is no candidate, and PodRanges is what OverlappingRanges gives.
	Excluded  map[string]string
	PodRanges []string
	// Refused holds the API's reason for each address that it has lately refused.
	Refused map[netip.Addr]string
}

// Pool checks the Nodes once for all the Services that share a path and a selector.
type Pool struct {
	Validator
	checks *recent.Map[poolKey, *atomic.Pointer[check]]

	mu sync.Mutex
	// refusals holds the addresses that the API has refused. Each is tried again after a wait that doubles.
	refusals    map[refusalKey]refusal
	lastRefusal atomic.Uint64
}

type poolKey struct {
	region, selector string
	subnet           int
	ipv6, failed     bool
}

type check struct {
	*Candidates
	nodesVersion, lastRefusal uint64
	at                        time.Time
}

// serves reports whether the check is recent enough. The shared lists change without notice, but checking against them makes no call.
func (c *check) serves(request cloud.Request) bool {
	age := time.Second
	if request.Priority >= cloud.PriorityCheck && c.at.After(request.ListedSince) {
		// Drift checks come one by one all day, and write nothing. Each batch of rechecks looks afresh.
		age = 10 * time.Second
	}
	return request.NodesVersion != 0 && c.nodesVersion == request.NodesVersion && time.Since(c.at) < age
}

type refusalKey struct {
	region string
	subnet int
	addr   netip.Addr
}

type refusal struct {
	reason string
	wait   time.Duration
	until  time.Time
}

// NewPool returns a Pool that has checked nothing yet.
func NewPool(validator Validator, client *api.Client) *Pool {
	validator.proofs = newProofs(client, instance.Instances{Catalog: validator.Catalog})
	return &Pool{Validator: validator, checks: recent.NewMap[poolKey, *atomic.Pointer[check]](time.Minute), refusals: map[refusalKey]refusal{}}
}

// Candidates returns the same pointer for as long as the answer stays the same.
func (p *Pool) Candidates(ctx context.Context, request cloud.Request, path Path, selector labels.Selector) *Candidates {
	slot := p.checks.Use(poolKey{path.Region, selector.String(), path.SubnetID(), path.IPv6, path.Err != nil}, func() *atomic.Pointer[check] { return &atomic.Pointer[check]{} })
	last, lastRefusal := slot.Load(), p.lastRefusal.Load()
	if last != nil && last.lastRefusal == lastRefusal && last.serves(request) {
		return last.Candidates
	}
	next := &check{&Candidates{Excluded: map[string]string{}, Refused: map[netip.Addr]string{}}, request.NodesVersion, lastRefusal, time.Now()}
	maps.Copy(next.Excluded, request.Excluded)
	var nodes []*v1.Node
	why := fmt.Sprintf("it does not match the node-selector %q", selector)
	for _, node := range request.Nodes {
		if selector.Matches(labels.Set(node.Labels)) {
			nodes = append(nodes, node)
		} else {
			next.Excluded[node.Name] = why
		}
	}
	next.Verdicts, next.PodRanges = p.Verdicts(ctx, nodes, path), OverlappingRanges(nodes)
	p.mu.Lock()
	for key, refused := range p.refusals {
		if key == (refusalKey{path.Region, path.SubnetID(), key.addr}) && next.at.Before(refused.until) {
			next.Refused[key.addr] = refused.reason
		}
	}
	p.mu.Unlock()
	if last = slot.Load(); last != nil && reflect.DeepEqual(last.Candidates, next.Candidates) {
		next.Candidates = last.Candidates
	}
	if ctx.Err() == nil {
		slot.Store(next)
	}
	return next.Candidates
}

// Departing checks the Nodes whose backends a request keeps for now.
func (p *Pool) Departing(ctx context.Context, request cloud.Request, path Path, selector labels.Selector) []Verdict {
	nodes := slices.DeleteFunc(slices.Clone(request.Drain.Departing), func(node *v1.Node) bool { return !selector.Matches(labels.Set(node.Labels)) })
	if len(nodes) == 0 {
		return nil
	}
	verdicts := p.Verdicts(ctx, nodes, path)
	for i, node := range nodes {
		_, exists := request.Excluded[node.Name]
		verdicts[i].Departing, verdicts[i].Deleted = true, !exists
	}
	return verdicts
}

// Refuse notes that the API has refused an address, so that it is added nowhere for a while.
func (p *Pool) Refuse(path Path, addr netip.Addr, reason string) {
	const firstWait, longestWait = 30 * time.Second, 16 * time.Minute
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.refusals, func(_ refusalKey, r refusal) bool { return time.Since(r.until) > longestWait })
	if key := (refusalKey{path.Region, path.SubnetID(), addr}); time.Now().After(p.refusals[key].until) {
		wait := min(max(2*p.refusals[key].wait, firstWait), longestWait)
		p.refusals[key] = refusal{reason, wait, time.Now().Add(wait)}
		p.lastRefusal.Add(1)
	}
}
