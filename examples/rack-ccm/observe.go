package main

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// state is what the files and HAProxy say, as far as it concerns one Service.
type state struct {
	name   string
	readAt time.Time
	files  files
	stored config
	// damaged says of each stored certificate's path whether HAProxy could not load it.
	damaged map[string]bool
	running running
	// proxyFault is set if HAProxy does not answer. Only the files are known then.
	proxyFault error

	inventory      inventory
	inventoryFault error
	// others are the other Services' configs, where one of them may have an address or a port that this one wants.
	others []config
	// holds is read only for a Service that has no address.
	holds map[netip.Addr]hold

	// address is the one that the Service has or can get, or else addressFault says why there is none.
	address      netip.Addr
	addressFault error
	unavailable  map[int32]cloud.Problem
}

// Observe has no use for the known state, since reading afresh costs no call to a cloud.
func (d *driver) Observe(ctx context.Context, job *job, _ state) (state, error) {
	job.Spec.publisher, job.Spec.address = job.Request.Publisher, job.NewAddress()
	return d.readInTurn(ctx, job.Spec)
}

func (d *driver) Inspect(ctx context.Context, b balancer.Balancer) (state, error) {
	return d.readInTurn(ctx, spec{name: b.Name})
}

func (d *driver) readInTurn(ctx context.Context, s spec) (state, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.read(ctx, s)
}

func (d *driver) read(ctx context.Context, s spec) (o state, err error) {
	o.name = s.name
	if o.files, err = d.dir.filesOf(s.name); err != nil {
		return o, err
	}
	o.readAt, o.stored = time.Now(), parseConfig(o.files[d.dir.configPath(s.name)])
	o.address = o.stored.Address
	var loaded map[string]running
	if loaded, o.proxyFault = d.haproxy.observe(ctx); o.proxyFault == nil {
		o.running, o.damaged = loaded[s.name], d.certificates.damaged(ctx, o.stored, o.files)
		err = d.findRoom(ctx, s, &o, loaded)
	}
	return o, err
}

// findRoom finds the address and the ports that the Service can have.
func (d *driver) findRoom(ctx context.Context, s spec, o *state, loaded map[string]running) (err error) {
	if len(s.ports) == 0 {
		return nil
	}
	o.inventory, o.inventoryFault = d.inventory.read()
	if !o.stored.exists() {
		if o.holds, err = d.dir.holds(); err != nil {
			return err
		}
	}
	if mayCompete(s, o.stored, loaded) {
		if o.others, err = d.dir.configs(func(name string) bool { return name != s.name }); err != nil {
			return err
		}
	}
	if o.address, o.addressFault = chooseAddress(s, *o); o.addressFault == nil {
		o.unavailable = unavailablePorts(ctx, s, *o, o.address)
	}
	return nil
}

// mayCompete is false for a Service that has all its ports, at an address of its own. It need not read every file.
func mayCompete(s spec, stored config, loaded map[string]running) bool {
	for _, asked := range s.ports {
		if p, has := stored.port(asked.number); !has || !loaded[s.name].listens(stored, p) {
			return true
		}
	}
	for name, other := range loaded {
		if name != s.name && other.uses(stored.Address) {
			return true
		}
	}
	return false
}

// Ports lists the file's. One without any may still wait for its reload, so then they are those that HAProxy runs.
func (*driver) Ports(o state) (ports []balancer.OpenPort) {
	if len(o.stored.Ports) == 0 {
		return o.running.ports()
	}
	for _, p := range o.stored.Ports {
		var backends []balancer.Backend
		for _, b := range o.stored.Backends {
			backends = append(backends, balancer.Backend{Label: b.Node, Addr: b.Address, NodePort: uint16(p.NodePort), State: b.State})
		}
		open := openPort(int(p.Port), backends)
		open.PlainText = p.Certificate == ""
		ports = append(ports, open)
	}
	return ports
}

func openPort(number int, backends []balancer.Backend) balancer.OpenPort {
	return balancer.OpenPort{PortKey: balancer.PortKey{Number: number}, Checked: true, Backends: slices.Values(backends)}
}

// View has no Guard, since the write that opens a port also restricts it.
func (*driver) View(job *job, o state) balancer.View {
	view := balancer.View{Balancer: o.stored.balancer(), PortsReadAt: o.readAt}
	view.Problems, view.Warnings = o.problems(job.Spec), o.warnings(job.Spec)
	if o.stored.exists() {
		// Proxy keeps kube-proxy from taking a shortcut past TLS and the PROXY header.
		ingress := v1.LoadBalancerIngress{IP: o.stored.Address.String(), IPMode: new(v1.LoadBalancerIPModeProxy)}
		view.Status = &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{ingress}}
	}
	if o.proxyFault == nil {
		view.Health = func() []cloud.PortHealth { return o.running.health(o.stored) }
	}
	if !job.Running && (o.proxyFault != nil || o.running.needsReload(o.stored)) {
		view.Status = nil // A new address is published only once HAProxy serves it.
	}
	return view
}

func (o state) problems(s spec) (problems []cloud.Problem) {
	if o.addressFault != nil {
		problems = append(problems, cloud.AsProblem(o.addressFault, "CloudCallFailed"))
	}
	var closed []port
	for _, asked := range s.ports {
		if problem, unavailable := o.unavailable[asked.number]; unavailable {
			problems = append(problems, problem)
		} else if p, _ := o.stored.port(asked.number); p.Closed {
			closed = append(closed, p)
		}
	}
	if len(closed) > 0 {
		problems = append(problems, notServed(closed))
	}
	return problems
}

func (o state) warnings(s spec) (warnings []cloud.Problem) {
	if !o.address.IsValid() {
		return nil
	}
	if o.inventoryFault != nil {
		warnings = append(warnings, cloud.AsProblem(o.inventoryFault, "CloudCallFailed"))
	}
	if (config{Address: o.address, Sources: s.sources}).clients().IsNobody() {
		warnings = append(warnings, cloud.Problem{
			Reason: "NoClientAllowed", Fix: "add a range of that family, such as 0.0.0.0/0 or ::/0 for all of it",
			Cause: fmt.Sprintf("No source range is of the same IP family as %s, so every connection is closed", o.address),
		})
	}
	return warnings
}

// Locate takes addresses from the Nodes, so that a line lost from the inventory removes no backend.
func (*driver) Locate(_ context.Context, _ state, nodes []*v1.Node) []balancer.Candidate {
	candidates := make([]balancer.Candidate, len(nodes))
	for i, node := range nodes {
		candidates[i] = locate(node)
	}
	return candidates
}

func locate(node *v1.Node) balancer.Candidate {
	if id := node.Spec.ProviderID; id != "" && !strings.HasPrefix(id, scheme) {
		return balancer.Candidate{Fault: balancer.Fault{
			Cause: "it is another provider's", Fix: "label it " + v1.LabelNodeExcludeBalancers + "=true",
		}}
	}
	for _, reported := range node.Status.Addresses {
		// An IPv6 zone is free text, which must not reach HAProxy.
		if address, err := netip.ParseAddr(reported.Address); reported.Type == v1.NodeInternalIP && err == nil && address.Zone() == "" {
			return balancer.Candidate{Addr: address}
		}
	}
	return balancer.Candidate{Fault: balancer.Fault{Cause: "it has no InternalIP", Fix: "list its machine in inventory.yaml"}}
}
