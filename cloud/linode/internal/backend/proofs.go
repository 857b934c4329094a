package backend

import (
	"context"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/internal/recent"
)

// witnessAnnotation is where the lifecycle controller stores who last saw a Node's Linode.
const witnessAnnotation = "mooring-ccm.github.io/instance-witness"

// proofs finds out, once for all Services, whether a Linode that is not listed has been deleted.
type proofs struct {
	client    *api.Client
	instances instance.Instances
	byLinode  *recent.Map[int, *proof]
}

type proof struct {
	seen, proved atomic.Bool
	attempt      atomic.Pointer[cloudapi.Shared[bool]]
}

func newProofs(client *api.Client, instances instance.Instances) *proofs {
	return &proofs{client, instances, recent.NewMap[int, *proof](time.Hour)}
}

func (p *proofs) of(node *v1.Node) *proof {
	id, err := instance.IDOf(node)
	if err != nil {
		return nil
	}
	return p.byLinode.Use(id, func() *proof { return &proof{} })
}

// note remembers that a Node's Linode was seen, and reports whether the Node names it by its ID.
func (p *proofs) note(node *v1.Node) bool {
	linode := p.of(node)
	if linode != nil {
		linode.seen.Store(true)
	}
	return linode != nil
}

// gone looks for proof only after a 404, or for a Linode that was seen before: a restricted token may see none at all.
func (p *proofs) gone(ctx context.Context, node *v1.Node, notFound bool) bool {
	const retry = 30 * time.Second
	linode := p.of(node)
	if linode == nil || !notFound && !linode.seen.Load() {
		return false
	}
	if !linode.proved.Load() {
		named, witness := &v1.Node{Spec: v1.NodeSpec{ProviderID: node.Spec.ProviderID}}, node.Annotations[witnessAnnotation]
		linode.attempt.CompareAndSwap(nil, cloudapi.NewShared(p.client.Token, func(ctx context.Context) (bool, error) {
			return p.instances.Presence(ctx, named, witness).Existence == cloud.Gone, nil
		}))
		if gone, _ := linode.attempt.Load().Get(ctx, retry); gone {
			linode.proved.Store(true)
		}
	}
	return linode.proved.Load()
}
