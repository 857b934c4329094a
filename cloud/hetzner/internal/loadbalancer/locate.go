package loadbalancer

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/api"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/server"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
	"github.com/mooring-ccm/mooring/internal/address"
)

// path is how a load balancer reaches Nodes. Those with the same share one Locate.
type path struct {
	private bool
	zone    string
	// version changes when something is learnt that the Nodes do not show.
	version int
}

func (d *driver) pathOf(s state) path {
	return path{private: s.private, zone: s.zone(), version: d.refusals.currentVersion()}
}

func (s state) zone() string {
	if s.lb != nil {
		return s.lb.Location.NetworkZone
	}
	return s.placement.zone
}

func (d *driver) Locate(ctx context.Context, s state, nodes []*v1.Node) []balancer.Candidate {
	var ids []int64
	for _, node := range nodes {
		if ref, err := server.RefOf(node); err == nil && !ref.Robot {
			ids = append(ids, ref.ID)
		}
	}
	var list *server.List
	var listErr error
	if len(ids) > 0 && !s.inspected {
		list, listErr = d.servers.Catalog.Settled(ctx, ids...)
	}
	candidates := make([]balancer.Candidate, len(nodes))
	for i, node := range nodes {
		ref, err := server.RefOf(node)
		switch own := (target{server: ref.ID}).addr(); {
		case node.Spec.ProviderID == "":
			candidates[i] = faulty("it has no providerID",
				"start its kubelet with --cloud-provider=external, and register it again")
		case err != nil:
			candidates[i] = faulty("its providerID names no Hetzner server",
				"leave it out with "+spec.Prefix+"node-selector")
		case ref.Robot:
			candidates[i] = d.locateRobot(ctx, s, node, ref)
		case s.inspected:
			candidates[i] = balancer.Candidate{Addr: own}
		case listErr != nil:
			candidates[i] = unchecked(listErr, own)
		default:
			candidates[i] = d.locateServer(ctx, s, list.ByID[ref.ID], own)
		}
		if fault, refused := d.refusals.of(s, candidates[i].Addr); refused {
			candidates[i].Refused, candidates[i].Fault = true, fault
		}
	}
	return candidates
}

func faulty(cause, fix string) balancer.Candidate {
	return balancer.Candidate{Fault: balancer.Fault{Cause: cause, Fix: fix}}
}

// unchecked keeps the target that a Node has, and adds none.
func unchecked(err error, reported ...netip.Addr) balancer.Candidate {
	problem := cloud.AsProblem(err, "")
	return balancer.Candidate{
		Fault: balancer.Fault{Cause: problem.Cause, Fix: problem.Fix}, Doubt: true, Failed: true, Reported: reported,
	}
}

func (d *driver) locateServer(ctx context.Context, s state, found *server.Server, own netip.Addr) balancer.Candidate {
	if found == nil {
		unlisted := faulty("the project does not list its server", "delete the Node if its server is gone")
		unlisted.Doubt, unlisted.Reported = true, []netip.Addr{own}
		return unlisted
	}
	if !s.private && !found.PublicIPv4.IsValid() {
		return faulty("its server has no public IPv4 address", "set "+spec.Prefix+"use-private-ip")
	}
	reachedAt := found.PublicIPv4
	if s.private {
		attached, err := d.servers.Catalog.Attached(ctx, found.ID, s.network)
		switch {
		case err != nil:
			return unchecked(err, own)
		case len(attached) == 0:
			return faulty("its server is not in the network", "attach it to the network that HCLOUD_NETWORK names")
		}
		reachedAt = attached[0]
	}
	return balancer.Candidate{Addr: own, ReachedAt: reachedAt, Confirmed: true, PoweredOff: found.Off}
}

// locateRobot falls back on the public address where a Node has no InternalIP, as Hetzner's controller does.
func (d *driver) locateRobot(ctx context.Context, s state, node *v1.Node, ref server.Ref) balancer.Candidate {
	if !d.RobotEnabled {
		return faulty("it is a Robot server", "set ROBOT_ENABLED=true")
	}
	for _, reported := range node.Status.Addresses {
		if addr, _ := netip.ParseAddr(reported.Address); s.private && reported.Type == v1.NodeInternalIP && addr.Is4() {
			return balancer.Candidate{Addr: addr}
		}
	}
	found, err := d.servers.RobotServer(ctx, node, ref)
	if err != nil {
		return unchecked(err, address.OfNode(node)...)
	}
	addr, err := netip.ParseAddr(found.IPv4)
	if err != nil {
		return faulty("its Robot server has no public IPv4 address",
			"put it on a vSwitch, and set "+spec.Prefix+"use-private-ip")
	}
	return balancer.Candidate{Addr: addr, Confirmed: true}
}

// refusalAge is how long it is believed that the API will refuse a target again.
const refusalAge = 5 * time.Minute

// refusals holds the targets that the API has lately refused for what they are,
// so that each costs one call and not one for each Service.
type refusals struct {
	mu      sync.Mutex
	version int
	faults  map[refusalKey]refusal
}

type refusalKey struct {
	addr    netip.Addr
	private bool
	zone    string
}

type refusal struct {
	balancer.Fault
	at time.Time
}

// blamesTarget is false for a refusal that concerns the load balancer.
func blamesTarget(err error) bool {
	return slices.ContainsFunc([]string{
		"invalid_input", "ip_not_owned", "cloud_resource_ip_not_allowed", "ip_not_in_vswitch_subnet",
		"network_has_no_vswitch_subnet", "resolve_cloud_private_targets_error", "resolve_cloud_public_targets_error",
		"server_not_attached_to_network", "missing_ipv4",
	}, func(code string) bool { return api.HasCode(err, code) })
}

func (r *refusals) add(s state, addr netip.Addr, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.faults == nil {
		r.faults = map[refusalKey]refusal{}
	}
	maps.DeleteFunc(r.faults, func(_ refusalKey, old refusal) bool { return time.Since(old.at) > refusalAge })
	r.faults[refusalKey{addr, s.private, s.zone()}] = refusal{at: time.Now(), Fault: balancer.Fault{
		Cause: cloudapi.Explain(err, "Hetzner refuses it").Cause,
		Fix:   "correct that, or leave it out with " + spec.Prefix + "node-selector",
	}}
	r.version++
}

func (r *refusals) of(s state, addr netip.Addr) (balancer.Fault, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.faults[refusalKey{addr, s.private, s.zone()}]
	return last.Fault, time.Since(last.at) <= refusalAge
}

// anyOn reports whether some target has lately been refused on this load balancer's path.
func (r *refusals) anyOn(s state) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, last := range r.faults {
		if key.private == s.private && key.zone == s.zone() && time.Since(last.at) <= refusalAge {
			return true
		}
	}
	return false
}

// lookAgain has the Nodes located anew.
func (r *refusals) lookAgain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.version++
}

func (r *refusals) currentVersion() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.version
}
