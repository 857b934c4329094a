package nodebalancer

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

func (p *pass) label() string { return labelFor(p.config.Prefix, p.request.Service.UID) }

func (p *pass) holds(h header) bool { return ownedBy(h.tags, p.request.Service.UID) }

func (p *pass) publishes(h header) bool { return h.publishedBy(p.request.Service) }

// publishedBy reports whether the Service's status shows this NodeBalancer.
func (h header) publishedBy(service *v1.Service) bool {
	return slices.ContainsFunc(service.Status.LoadBalancer.Ingress, func(ingress v1.LoadBalancerIngress) bool {
		if ingress.IP == "" {
			return ingress.Hostname != "" && ingress.Hostname == h.hostname
		}
		return ingress.IP == h.ipv4 || ingress.IP == h.ipv6
	})
}

// running reports whether the Service already takes traffic through the NodeBalancer at hand.
func (p *pass) running() bool { return p.have != nil && p.publishes(p.have.header) }

// otherHolder returns the UID of another Service that holds the NodeBalancer, or "".
func (p *pass) otherHolder(h header) types.UID {
	for _, owner := range owners(h.tags) {
		if owner != p.request.Service.UID {
			return owner
		}
	}
	if p.holds(h) || p.publishes(h) && !p.request.Leaving {
		return ""
	}
	// A Service of this cluster that has not been adopted yet has no tag on it.
	for _, address := range []string{h.ipv4, h.hostname} {
		if other := p.request.Publisher(address); other != nil {
			return other.UID
		}
	}
	return ""
}

// pendingTakeOver returns the Service to claim from. A claim works once, or two Services that name each other would take turns.
func (p *pass) pendingTakeOver() types.UID {
	if p.spec.TakeOverFrom == p.record.TookOverFrom || p.spec.TakeOverFrom == p.request.Service.UID {
		return ""
	}
	return p.spec.TakeOverFrom
}

// admit refuses a NodeBalancer that is someone else's, even by its ID: a restored backup copies that annotation.
func (p *pass) admit(h header) error {
	if h.ofLKE {
		return refuse("NodeBalancerHeld", "use another NodeBalancer", "NodeBalancer %d belongs to an LKE cluster", h.id)
	}
	holder := p.otherHolder(h)
	if holder == "" || holder == p.pendingTakeOver() {
		return nil
	}
	fix := fmt.Sprintf("to move it and its address here, annotate this Service with %stake-over-from=%s", spec.Prefix, holder)
	if holder == p.spec.TakeOverFrom {
		fix = "take-over-from works once: remove it and add it again to claim the NodeBalancer back"
	}
	if p.record.NodeBalancer != h.id && !p.publishes(h) {
		fix += "; to get a new one, remove nodebalancer-id"
	} else {
		fix += "; to get a new one, remove any nodebalancer-id and " + resetFix(p.request.Service)
	}
	return refuse("NodeBalancerHeld", fix, "NodeBalancer %d is held by another Service, with the UID %s, in this cluster or another", h.id, holder)
}

// findNamed returns the NodeBalancer that nodebalancer-id or take-over-from names, or nil if neither does.
func (p *pass) findNamed(ctx context.Context) (*header, error) {
	named, err := p.readNamed(ctx)
	if named == nil || err != nil {
		return nil, err
	}
	return named, p.admit(*named)
}

func (p *pass) readNamed(ctx context.Context) (*header, error) {
	if id := p.spec.NodeBalancerID; id != 0 {
		named, err := p.read(ctx, id)
		switch {
		case api.Is(err, api.NotFound):
			return nil, refuse("NodeBalancerNotFound",
				"correct the ID, or remove the annotation to get a new NodeBalancer; to keep an IP across Services, set preserve before deleting one, or use reserved-ipv4",
				"nodebalancer-id names NodeBalancer %d, which must exist already, but the token sees none, so nothing is created", id)
		case api.Is(err, api.Forbidden):
			return nil, refused{api.Explain(err, "nodebalancer-id names NodeBalancer %d, which cannot be read, so nothing is created", id)}
		case err != nil:
			return nil, api.Explain(err, "NodeBalancer %d cannot be read", id)
		}
		return named, nil
	}
	from := p.pendingTakeOver()
	if from == "" {
		return nil, nil
	}
	headers, err := p.list.Since(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	named := first(headers, func(h header) bool { return p.otherHolder(h) == from })
	if named == nil && first(headers, p.holds) == nil {
		return nil, refused{cloud.Problem{
			Reason: "NodeBalancerNotFound", Cause: fmt.Sprintf("take-over-from names the Service %s, but the token sees no NodeBalancer that it holds, so nothing is created", from),
			Fix: "correct the UID, or name the NodeBalancer with nodebalancer-id, or remove the annotation to get a new one",
		}}
	}
	return named, nil
}
