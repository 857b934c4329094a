package nodebalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"weak"

	"github.com/linode/linodego/v2"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/placement"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// desired is the state to reach. Where the Service cannot be read, it repeats what is there.
type desired struct {
	// running is set when the Service already takes traffic through this NodeBalancer.
	running bool
	// takesOver is set while it is still another Service's.
	takesOver bool
	// closed is set when access cannot be restricted as asked, so that nothing new may be opened. With withheld, nothing is written at all.
	closed, withheld bool

	placement.Placement
	// label is the one for a create, and name the one to change to, if any.
	label, name, reservedIPv4 string
	tags                      []string
	throttle                  int
	access                    firewall.Access
	firewall                  firewall.Plan
	ports                     []desiredPort
	// closing are the ports that it has and must lose. Those in closingNow go before anything else.
	closing, closingNow []port
	enforcement
	// ranges is whom the source ranges admit, and wasUnserved are the ports that the record has as not served.
	ranges      access.Clients
	wasUnserved map[access.Port]bool

	nameProblems []cloud.Problem

	selector labels.Selector
	// backends is nil where every port is to keep those that it has.
	backends []backend.Backend
	choice   choice
}

type desiredPort struct {
	spec.Port
	// certificateDue is set when the port has another certificate than its Secret. A deferred port is left out of a create.
	certificateDue, deferred bool
	// A public port may be served without its restriction. An unguarded one may not, and lacks it.
	public, unguarded bool
}

// errPublic is a NodeBalancer that is public where a private one was asked for.
var errPublic = errors.New("the NodeBalancer is public")

// place returns where the NodeBalancer is, or is to be.
func (m *Manager) place(ctx context.Context, request cloud.Request, asked spec.Spec, o observed, claim ownership.Claim, r *ownership.Record) (at placement.Placement, err error) {
	private, running, kinds := asked.Frontend != spec.Place{}, claim.Shows(o.Summary), o.kinds()
	switch {
	case asked.Invalid && !running:
		return at, nil
	case o.ID == 0 && private && r.FrontendIgnored:
		return at, frontendIgnored(claim)
	case o.ID == 0:
		return m.placer.New(ctx, asked, request.Nodes)
	case r.Attachments == nil && (m.config.VPC.Enabled || private || kinds.InVPC || o.Connectivity == linodego.NBBackendConnectivityVPC):
		if r.Attachments, err = m.placer.Attachments(ctx, o.ID); err != nil {
			return at, err
		}
		if r.NodeBalancer == 0 {
			r.Attachments.Of = o.ID
		}
	}
	attached := *cmp.Or(r.Attachments, &ownership.VPCAttachments{})
	if private && attached.Frontend.Subnet == 0 && !running {
		return at, errPublic
	}
	return m.placer.Existing(ctx, asked, o.Summary, attached, kinds), nil
}

// desire works out everything but the backends. It makes no call.
func desire(o observed, asked spec.Spec, at placement.Placement, asks firewall.Access, claim ownership.Claim, r ownership.Record, in obstacle, failed []failure) desired {
	d := desired{
		enforcement: enforce(asked, o.firewall, in.unknown), ranges: asked.Ranges, takesOver: o.ID != 0 && claim.OtherOwner(o.Summary) != "",
		running: claim.Shows(o.Summary), Placement: at, label: claim.Label, reservedIPv4: asked.ReservedIPv4, throttle: asked.Throttle, access: asks,
		tags: claim.Tags(o.Summary, askedTags(asked, r), r), selector: asked.Selector,
	}
	if asked.Unreadable(spec.Throttle) {
		d.throttle = o.Throttle
	}
	if asked.Name != "" && (o.ID == 0 || claim.HasGeneratedLabel(o.Summary)) {
		d.tags = ownership.WithTag(d.tags, ownership.CreatedTag)
	}
	if asked.OwnFrontend && !asked.Unreadable(spec.Creation) && r.Attachments != nil && r.Attachments.Frontend.Subnet == 0 && d.running {
		d.withholdFromPublic(asked, o.Summary)
	}
	if len(d.unserved) > 0 {
		asked.Ports = slices.DeleteFunc(slices.Clone(asked.Ports), func(p spec.Port) bool { return d.unserved[p.PortKey] })
	}
	if tagsRefused(o, claim, r) {
		d.tags = o.Tags
	}
	// The last good selector stands in for a bad one, which so holds up no change of Nodes.
	if last, err := labels.Parse(r.Selector); err == nil && asked.Unreadable(spec.Selection) {
		d.selector = last
	}
	var ports firewall.Ports
	var inherited []port
	ports.TCP, ports.UDP = asked.PortNumbers()
	for _, old := range o.ports {
		if d.unserved[old.PortKey] {
			d.closingNow = append(d.closingNow, old)
			continue
		}
		// What is unreadable about a frozen port may be whether it is UDP.
		kept := slices.ContainsFunc(asked.Ports, func(p spec.Port) bool {
			_, exists := o.port(p.PortKey)
			return p.PortKey == old.PortKey || p.Frozen && p.Number == old.Number && !exists
		})
		if !kept {
			d.closing = append(d.closing, old)
		}
		if !old.UDP && kept {
			if ports.TCP = append(ports.TCP, old.Number); !d.running && len(old.members) > 0 {
				ports.Inherited, inherited = append(ports.Inherited, old.Number), append(inherited, old)
			}
		} else if !old.UDP {
			ports.Closing = append(ports.Closing, old.Number)
		}
	}
	for _, p := range asked.Ports {
		existing, _ := o.port(p.PortKey)
		ports.Opening = ports.Opening || d.running && len(existing.members) == 0
		deferred := slices.ContainsFunc(failed, func(f failure) bool { return f.err == nil && f.port.PortKey == p.PortKey })
		d.ports = append(d.ports, desiredPort{
			Port: p, certificateDue: certificateDue(existing, p, r.Certificates), deferred: deferred, public: asked.Public[access.Port(p.PortKey)],
		})
		if name := access.Port(p.PortKey); len(r.Unserved) > 0 && slices.Contains(r.Unserved, name.String()) {
			if d.wasUnserved == nil {
				d.wasUnserved = map[access.Port]bool{}
			}
			d.wasUnserved[name] = true
		}
	}
	if d.closed = in.unknown || asked.Unreadable(spec.Access) || asked.Invalid && !d.running; !d.closed {
		d.firewall = asks.Plan(o.firewall, o.ID, ports, r)
		d.closed = d.firewall.Conflict != nil
	}
	if d.firewall.Reopen {
		d.closing = append(d.closing, inherited...)
	}
	d.withheld = d.closed && !d.running
	if conflict := d.firewall.Conflict; conflict != nil && asked.ACL != nil {
		in.refusal = fmt.Sprintf("firewall %d admits more clients than the Service does, and is not this controller's to edit", o.firewall.Attached.ID)
	}
	blocked := len(d.firewall.Guard) > 0 && (in.refusal != "" || slices.ContainsFunc(failed, func(f failure) bool { return f.err != nil && f.stage <= guard }))
	if d.running && (d.closed || blocked) {
		d.guardPorts(o, asked, in, r)
		d.closeUnguarded(o)
	}
	return d
}

func askedTags(asked spec.Spec, r ownership.Record) []string {
	if asked.Unreadable(spec.Tags) {
		return r.Tags
	}
	return asked.Tags
}

// tagsRefused reports whether the NodeBalancer is served with the tags that it has, since this user may not write them.
func tagsRefused(o observed, claim ownership.Claim, r ownership.Record) bool {
	return r.TagsRefused != "" && r.TagsRefused == cmp.Or(o.seenBy, r.TagsRefused) && claim.NeedsNoTag(o.Summary)
}

// choice is what came of choosing a Service's backends, and what that depended on.
type choice struct {
	candidates weak.Pointer[backend.Candidates]
	// digest covers the ports and what is draining.
	digest uint64

	count, skipped     int
	unused             []string
	problems, warnings []cloud.Problem
	// network holds the warnings that concern the way to the backends.
	network []cloud.Problem
}

// chooseBackends returns no backends if the ports were found to match, and nothing that the choice depends on has changed since.
func (m *Manager) chooseBackends(ctx context.Context, request cloud.Request, asked spec.Spec, o observed, d desired) ([]backend.Backend, choice) {
	candidates := m.pool.Candidates(ctx, request, d.Path, d.selector)
	made := choice{candidates: weak.Make(candidates)}
	for _, p := range d.ports {
		_, exists := o.port(p.PortKey)
		made.digest += maphash.Comparable(m.seed, [...]any{p.PortKey, p.NodePort, d.closed, p.public, p.Frozen && !exists, p.Settings.Check})
	}
	departing := m.pool.Departing(ctx, request, d.Path, d.selector)
	for _, v := range departing {
		made.digest += maphash.Comparable(m.seed, [...]any{v.Node, v.Addr, v.Doubt, v.Confirmed, v.Deleted, v.NotReady, v.PoweredOff})
	}
	for node, state := range request.Drain.States {
		made.digest += maphash.String(m.seed, node) << state
	}
	made.digest += maphash.Comparable(m.seed, request.Drain.KeepUnknown)
	var backends []backend.Backend
	if made.candidates == o.settled.candidates && made.digest == o.settled.digest {
		made = o.settled
	} else {
		limit := spec.MostPremiumBackends
		if d.Type == linodego.NBTypeCommon {
			limit = spec.MostCommonBackends
		}
		chosen := backend.Choose(*candidates, departing, request.Drain, o.backends(), limit)
		backends, made.count, made.skipped = chosen.Backends, chosen.Usable, len(chosen.LeftOut)
		made.problems, made.warnings = chosen.Report(candidates.Excluded)
		made.unused = chosen.Unused(request.Nodes, candidates.Excluded)
	}
	made.network = nil
	if d.Path.Subnet == nil && !d.Path.IPv6 {
		made.network = backend.Overlaps(m.config.PodRanges, request.ServiceRanges, candidates.PodRanges, request.Service.Spec.ClusterIPs)
		if asked.Backend != (spec.Place{}) && !m.config.VPC.Enabled {
			made.network = append(made.network, cloud.Problem{
				Reason: "AnnotationIgnored", Cause: "The backend VPC annotations have no effect, since VPC backends are off",
				Fix: "set --vpc-names, and do not set --disable-nodebalancer-vpc-backends",
			})
		}
	}
	return backends, made
}
