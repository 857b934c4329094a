package loadbalancer

import (
	"cmp"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
)

// redirectPort is taken by a port that redirects HTTP to itself.
const redirectPort = 80

// port is what Hetzner calls a service.
type port = schema.LoadBalancerService

func portsOf(lb *schema.LoadBalancer) []port {
	if lb == nil {
		return nil
	}
	return slices.SortedFunc(slices.Values(lb.Services), func(a, b port) int {
		return cmp.Compare(a.ListenPort, b.ListenPort)
	})
}

func findPort(lb *schema.LoadBalancer, number int) *port {
	if lb == nil {
		return nil
	}
	if i := slices.IndexFunc(lb.Services, func(p port) bool { return p.ListenPort == number }); i >= 0 {
		return &lb.Services[i]
	}
	return nil
}

func holdsRedirectPort(p port) bool {
	return p.ListenPort == redirectPort || p.HTTP != nil && p.HTTP.RedirectHTTP
}

func (f differ) portSteps() []step {
	var updates, opens []step
	wantsRedirectPort := false
	for _, asked := range f.desired.Ports {
		existing := findPort(f.lb, asked.Number)
		wanted, ready := f.wantedPort(asked, existing)
		if asked.Withheld || !ready {
			continue
		}
		wantsRedirectPort = wantsRedirectPort || holdsRedirectPort(wanted)
		if existing != nil {
			updates = append(updates, f.updatePort(*existing, wanted)...)
		} else if f.mayOpenPorts() {
			opens = append(opens, f.openPort(wanted))
		}
	}
	room := f.size.MaxServices - len(f.lb.Services)
	closes := f.closePorts(room < len(opens), wantsRedirectPort)
	return slices.Concat(closes, updates, opens[:max(min(len(opens), room+len(closes)), 0)])
}

// mayOpenPorts is false while the load balancer has a public interface that it is not to have.
func (f differ) mayOpenPorts() bool {
	private := isOn(f.job.Spec.PublicDisabled) || f.job.Spec.Values.Bad("disable-public-network")
	tooOpen := f.lb.PublicNet.Enabled && private
	return f.desired.HasBackends && (!tooOpen || f.foresees() && len(f.disablePublic()) > 0)
}

// closePorts closes ports early that are in the way of new ones,
// or that would lead a former owner's clients to this cluster.
func (f differ) closePorts(needsRoom, wantsRedirectPort bool) (steps []step) {
	for _, closing := range f.desired.Closing {
		existing := findPort(f.lb, closing.Number)
		switch {
		case !ownsPort(f.lb, closing.Number) && !(closing.Phase == balancer.CloseUnguarded && f.leadsToService(*existing)):
			continue
		case closing.Phase != balancer.Close:
		case closing.Waits && f.job.Running:
			continue
		case !f.job.Running, needsRoom, wantsRedirectPort && holdsRedirectPort(*existing):
			closing.Phase = balancer.CloseFirst
		}
		steps = append(steps, step{
			Change: closing.Change(), Phase: closing.Phase, Port: closing.PortKey, Do: f.deletePort(f.lb, closing.Number),
		})
	}
	return steps
}

func (f differ) leadsToService(p port) bool {
	return slices.ContainsFunc(f.job.Spec.Ports, func(asked spec.Port) bool { return asked.NodePort == p.DestinationPort })
}

func (d *driver) deletePort(lb *schema.LoadBalancer, number int) doFunc {
	return d.start(lb, action{
		"delete_service", schema.LoadBalancerDeleteServiceRequest{ListenPort: number},
		func(lb *schema.LoadBalancer) { lb.Services = withoutPort(lb.Services, number) },
	})
}

func withoutPort(ports []port, number int) []port {
	return slices.DeleteFunc(slices.Clone(ports), func(p port) bool { return p.ListenPort == number })
}

func (f differ) putPort(command string, wanted port) doFunc {
	return f.start(f.lb, action{command, portRequest(wanted), func(lb *schema.LoadBalancer) {
		lb.Services = append(withoutPort(lb.Services, wanted.ListenPort), wanted)
	}})
}

func (f differ) openPort(wanted port) step {
	key := balancer.PortKey{Number: wanted.ListenPort}
	return step{
		Change: cloud.Change{Action: cloud.Create, Target: key.String(), Details: []string{summary(wanted)}},
		Phase:  balancer.Open, Port: key, Do: f.putPort("add_service", wanted),
	}
}

func (f differ) updatePort(existing, wanted port) []step {
	details := differences(existing, wanted)
	if len(details) == 0 {
		return nil
	}
	key := balancer.PortKey{Number: wanted.ListenPort}
	update := step{
		Change: cloud.Change{Action: cloud.Update, Target: key.String(), Details: details},
		Phase:  balancer.Update, Port: key, Do: f.putPort("update_service", wanted),
	}
	if existing.Protocol != wanted.Protocol || existing.Proxyprotocol != wanted.Proxyprotocol {
		update.Disruption = "its connections may be cut, and its clients or pods must expect the new protocol"
	}
	if !f.job.Running && existing.DestinationPort != wanted.DestinationPort {
		// No target may be added while it leads to a nodePort that is some other Service's here.
		update.Phase = balancer.PutGuard
	}
	return []step{update}
}
