package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/api"
)

// createRequest takes ports and targets in the form in which they are added later.
type createRequest struct {
	schema.LoadBalancerCreateRequest
	Services []schema.LoadBalancerActionAddServiceRequest `json:"services,omitempty"`
	Targets  []schema.LoadBalancerActionAddTargetRequest  `json:"targets,omitempty"`
}

// create makes a load balancer with one call where it can, and none that would serve nothing.
func (f differ) create() balancer.Plan[state] {
	plan := balancer.Plan[state]{}
	if !f.desired.HasBackends {
		return plan
	}
	plan.Steps = f.certificateSteps()
	body, place := f.emptyRequest(), cmp.Or(f.placement.location, f.placement.zone)
	details := []string{fmt.Sprintf("type %s, in %s", f.size.Name, place)}
	for _, port := range f.desired.Ports {
		if wanted, ready := f.wantedPort(port, nil); ready && !port.Withheld && len(port.Backends) > 0 {
			body.Services = append(body.Services, portRequest(wanted))
			details = append(details, port.String()+": "+summary(wanted))
		}
	}
	if len(body.Services) == 0 {
		return plan
	}
	targets := f.wantedTargets().toAdd(nil)
	details = append(details, fmt.Sprint("targets: ", len(targets)))
	if f.joinsLater() && isOn(f.job.Spec.PublicDisabled) {
		// It has a public interface until it is in the network.
		body.Services = nil
	}
	if f.bare || f.joinsLater() && f.private {
		targets = nil
	}
	for _, t := range targets {
		body.Targets = append(body.Targets, t.request())
	}
	if f.job.Spec.Type == "" {
		plan.Notes = []string{"No type is set, so a new load balancer is " + f.size.Name}
	}
	plan.Steps = append(plan.Steps, step{
		Change: cloud.Change{
			Action: cloud.Create, Target: "load balancer " + f.job.Name, Details: details,
			Product: productOf(f.size.Name, place),
		},
		Phase: balancer.Open, Creates: true,
		Do: func(ctx context.Context, s state) (state, error) { return f.sendCreate(ctx, s, body) },
	})
	return plan
}

// joinsLater is true where the Service chooses its private address or subnet, which a create cannot.
func (f differ) joinsLater() bool {
	return f.network != 0 && (f.job.Spec.PrivateIPv4.IsValid() || f.job.Spec.PrivateSubnet.IsValid())
}

func (f differ) emptyRequest() createRequest {
	asked, at := f.job.Spec, f.placement
	body := schema.LoadBalancerCreateRequest{
		Name: f.job.Name, LoadBalancerType: schema.IDOrName{Name: f.size.Name},
		Labels: new(labelsFor(nil, f.desired.Marks, nil)),
	}
	if body.Location = &at.location; at.location == "" {
		body.Location, body.NetworkZone = nil, &at.zone
	}
	if asked.Algorithm != "" {
		body.Algorithm = &schema.LoadBalancerCreateRequestAlgorithm{Type: asked.Algorithm}
	}
	if at.primaryIPs != (schema.LoadBalancerCreateRequestPublicNet{}) {
		body.PublicNet = &at.primaryIPs
	}
	if f.network != 0 && !f.joinsLater() {
		body.Network, body.PublicInterface = &f.network, new(!isOn(asked.PublicDisabled))
	}
	return createRequest{LoadBalancerCreateRequest: body}
}

func (f differ) sendCreate(ctx context.Context, s state, body createRequest) (state, error) {
	var reply schema.LoadBalancerCreateResponse
	key := keyOf(collection, body)
	err := f.setbacks.attempt(key, func() error {
		err := f.client.Call(ctx, http.MethodPost, "/"+collection, body, &reply)
		if api.HasCode(err, "uniqueness_error") {
			return balancer.Failure{
				Kind: balancer.NameTaken, Problem: cloudapi.Explain(err, "The name %s is taken", body.Name),
			}
		}
		return err
	})
	_, worded := errors.AsType[balancer.Failure](err)
	switch {
	case !worded && len(body.Targets) > 0 && (blamesTarget(err) || cloudapi.Is(err, cloudapi.NotFound)):
		// Added one by one, a target that is refused holds no other back.
		s.bare = true
		return s, &balancer.Replan{}
	case err != nil:
		return s, err
	case reply.LoadBalancer.ID == 0:
		return s, api.Foreign("POST /" + collection)
	}
	s.reading, s.wrote, s.bare = f.inventory.learn(&reply.LoadBalancer, time.Now()), true, false
	created := running{action: f.client.Actions.Follow(reply.Action), request: key}
	if showsAll(&reply.LoadBalancer, body) {
		created.after = func(*schema.LoadBalancer) {}
	}
	f.inventory.follow(s.ID, created)
	return s, nil
}

// showsAll reports whether the reply to a create has all that was asked for, which it may not before its action has ended.
func showsAll(lb *schema.LoadBalancer, body createRequest) bool {
	attached := slices.ContainsFunc(lb.PrivateNet, func(net schema.LoadBalancerPrivateNet) bool { return net.IP != "" })
	return len(lb.Services) == len(body.Services) && len(lb.Targets) == len(body.Targets) &&
		attached == (body.Network != nil) && lb.PublicNet.IPv4.IP != "" && lb.PublicNet.IPv6.IP != ""
}
