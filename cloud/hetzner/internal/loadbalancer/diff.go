package loadbalancer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// differ works out one round's steps. A real run is given only those that can be done by now, since the
// engine compares again after each. A dry run is also given those that must wait for an earlier one.
type differ struct {
	*driver
	state
	job     *job
	desired balancer.Desired
}

func (d *driver) Diff(j *job, s state, desired balancer.Desired) balancer.Plan[state] {
	f := differ{driver: d, state: s, job: j, desired: desired}
	if s.lb == nil {
		return f.create()
	}
	steps := f.claim()
	if j.Running || desired.HasBackends {
		steps = slices.Concat(
			steps, f.grow(), f.joinNetwork(), f.enablePublic(), f.certificateSteps(),
			f.portSteps(), f.targetSteps(), f.disablePublic(), f.settings(),
		)
	}
	return balancer.Plan[state]{Steps: steps}
}

func (f differ) foresees() bool { return f.job.Request.DryRun }

func (f differ) adopted() bool { return f.desired.Marks.Origin == balancer.OriginUnmanaged }

// change returns a step on the load balancer as a whole. The subject tells it from the others.
func (f differ) change(phase balancer.Phase, subject, detail string, do doFunc) step {
	return step{
		Change: cloud.Change{Action: cloud.Update, Target: f.Title, Details: []string{detail}},
		Phase:  phase, Subject: subject, Do: do,
	}
}

func arrow(setting string, from, to any) string {
	return fmt.Sprintf("%s: %v -> %v", setting, from, to)
}

// claim writes the labels. On an adopted load balancer they list the Service's ports before those are opened.
func (f differ) claim() []step {
	var ports []int
	for _, port := range f.desired.Ports {
		ports = append(ports, port.Number)
	}
	for _, open := range f.lb.Services {
		if ownsPort(f.lb, open.ListenPort) {
			ports = append(ports, open.ListenPort)
		}
	}
	labels := labelsFor(f.lb, f.desired.Marks, ports)
	if maps.Equal(labels, f.lb.Labels) {
		return nil
	}
	write := f.update(f.lb, schema.LoadBalancerUpdateRequest{Labels: &labels})
	return []step{f.change(balancer.Claim, "labels", "label it as this Service's", func(ctx context.Context, s state) (state, error) {
		if f.adopted() && f.inheritsTargets(f.job) {
			// Once it is labelled, nothing else says that a controller added them.
			if err := f.noteTargets(ctx, targetsOf(f.lb)...); err != nil {
				return s, err
			}
		}
		return write(ctx, s)
	})}
}

// grow comes first, so that there is room for the rest.
func (f differ) grow() []step {
	if f.size.MaxTargets <= f.lb.LoadBalancerType.MaxTargets {
		return nil
	}
	return f.resize(balancer.Update)
}

func (f differ) resize(phase balancer.Phase) []step {
	if f.size.Name == f.lb.LoadBalancerType.Name {
		return nil
	}
	resize := f.change(phase, "type", arrow("type", f.lb.LoadBalancerType.Name, f.size.Name), f.start(f.lb, action{
		"change_type", schema.LoadBalancerActionChangeTypeRequest{LoadBalancerType: schema.IDOrName{Name: f.size.Name}},
		func(lb *schema.LoadBalancer) { lb.LoadBalancerType = f.size },
	}))
	resize.Product = productOf(f.size.Name, f.lb.Location.Name) + lessThan + f.lb.LoadBalancerType.Name
	return []step{resize}
}

// settings are the changes that nothing else waits for.
func (f differ) settings() (steps []step) {
	asked, lb := f.job.Spec, f.lb
	if algorithm := asked.Algorithm; algorithm != "" && algorithm != lb.Algorithm.Type {
		steps = append(steps, f.change(balancer.Cosmetic, "algorithm", arrow("algorithm", lb.Algorithm.Type, algorithm), f.start(lb, action{
			"change_algorithm", schema.LoadBalancerActionChangeAlgorithmRequest{Type: algorithm},
			func(lb *schema.LoadBalancer) { lb.Algorithm.Type = algorithm },
		})))
	}
	if f.size.MaxTargets <= lb.LoadBalancerType.MaxTargets {
		steps = append(steps, f.resize(balancer.Cosmetic)...)
	}
	steps = slices.Concat(steps,
		f.reverseDNS(lb.PublicNet.IPv4.IP, lb.PublicNet.IPv4.DNSPtr, asked.IPv4RDNS),
		f.reverseDNS(lb.PublicNet.IPv6.IP, lb.PublicNet.IPv6.DNSPtr, asked.IPv6RDNS))
	if asked.Name != "" && asked.Name != lb.Name {
		rename := f.update(lb, schema.LoadBalancerUpdateRequest{Name: &asked.Name})
		steps = append(steps, f.change(balancer.Cosmetic, "name", arrow("name", lb.Name, asked.Name), rename))
	}
	return steps
}

func (f differ) reverseDNS(ip, name, asked string) []step {
	if ip == "" || asked == "" || asked == name {
		return nil
	}
	subject := "reverse DNS of " + ip
	return []step{f.change(balancer.Cosmetic, subject, arrow(subject, name, asked), f.start(f.lb, action{
		command: "change_dns_ptr", body: schema.LoadBalancerActionChangeDNSPtrRequest{IP: ip, DNSPtr: &asked},
	}))}
}

// note brings the record up to date once no more can be done.
func (d *driver) note(j *job, s state, desired balancer.Desired, _ bool) {
	f := differ{driver: d, state: s, job: j, desired: desired}
	f.noteCertificates()
	if !f.adopted() {
		j.Notes.Targets = nil
		return
	}
	var added []string
	wanted := f.wantedTargets()
	for _, t := range targetsOf(s.lb) {
		if w, isWanted := wanted.find(t); isWanted && !w.KeepOnly || s.ownsTarget(j, t) {
			added = append(added, t.key())
		}
	}
	j.Notes.Targets = added
}
