package backend

import (
	"context"
	"maps"
	"net/netip"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/internal/backoff"
)

const firstRefusalWait, longestRefusalWait = 30 * time.Second, 16 * time.Minute

// Locator is a Validator that also knows which addresses the API has refused. Each is tried again after a wait that doubles.
type Locator struct {
	Validator

	mu       sync.Mutex
	refusals map[refusalKey]refusal
	// refused counts the refusals ever noted.
	refused int
}

type refusalKey struct {
	region string
	subnet int
	addr   netip.Addr
}

type refusal struct {
	reason string
	times  int
	until  time.Time
}

// NewLocator returns a Locator that knows of no refusal.
func NewLocator(validator Validator, client *api.Client) *Locator {
	validator.proofs = newProofs(client, instance.Instances{Catalog: validator.Catalog})
	validator.regions = cloudapi.NewShared(client.Token, client.Regions)
	return &Locator{Validator: validator, refusals: map[refusalKey]refusal{}}
}

// Locate checks each Node.
func (l *Locator) Locate(ctx context.Context, nodes []*v1.Node, path Path) []balancer.Candidate {
	candidates := l.Candidates(ctx, nodes, path)
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, candidate := range candidates {
		if refused := l.refusals[refusalKey{path.Region, path.SubnetID(), candidate.Addr}]; time.Now().Before(refused.until) {
			candidates[i].Refused, candidates[i].Fault = true, balancer.Fault{
				Cause: "the API refuses its address (" + refused.reason + "), as it does one that is not a Linode's in this region",
				Fix:   "correct the Node's addresses or its " + instance.PrivateIPAnnotation + " annotation, or " + excludeFix,
			}
		}
	}
	return candidates
}

// Key is equal for paths on which Locate gives the same answers. A new refusal changes it.
func (l *Locator) Key(path Path) any {
	type key struct {
		region          string
		subnet, refused int
		ipv6, failed    bool
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return key{path.Region, path.SubnetID(), l.refused, path.IPv6, path.Err != nil}
}

// Refuse notes that the API has refused an address, so that it is added nowhere for a while.
func (l *Locator) Refuse(path Path, addr netip.Addr, reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.refusals, func(_ refusalKey, r refusal) bool { return time.Since(r.until) > longestRefusalWait })
	key := refusalKey{path.Region, path.SubnetID(), addr}
	if last := l.refusals[key]; time.Now().After(last.until) {
		wait := backoff.Policy{First: firstRefusalWait, Longest: longestRefusalWait}.Delay(last.times + 1)
		l.refusals[key] = refusal{reason, last.times + 1, time.Now().Add(wait)}
		l.refused++
	}
}
