package nodebalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/notes"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

func (d *driver) Observe(ctx context.Context, j *job, s state) (_ state, err error) {
	if !j.Spec.accessResolved && j.Edited {
		j.Notes.TagsRefused = ""
	}
	nb := summaryOf(j.Balancer)
	if s.ID != nb.ID {
		s = state{portsInDoubt: j.Began}
	}
	s.Summary, j.Spec.problems, j.Spec.warnings = nb, nil, nil
	if s, err = d.observePorts(ctx, j, s); err != nil {
		return s, err
	}
	s = d.observeFirewall(ctx, j, s)
	if j.Spec.Invalid && !j.Running {
		return s, nil // It gets nothing.
	}
	if s, err = d.place(ctx, j, s); err != nil || j.Spec.obstacle != nil {
		return s, err
	}
	d.chooseName(ctx, j)
	d.checkNetwork(j, s.path)
	return s, nil
}

func (d *driver) Inspect(ctx context.Context, b balancer.Balancer) (state, error) {
	s, err := d.listPorts(ctx, state{Summary: summaryOf(b)})
	if err == nil {
		s, err = d.readUnreadBackends(ctx, s)
	}
	attached := &notes.VPCAttachments{}
	if err == nil && s.kinds().InVPC {
		attached, err = d.placer.Attachments(ctx, s.ID)
	}
	if err != nil {
		return s, err
	}
	// The region and the subnet matter, since private addresses repeat.
	s.path = d.placer.Existing(ctx, spec.Spec{Invalid: true}, s.Summary, *attached, s.kinds()).Path
	return s, nil
}

// observePorts leaves a doubt that this call has raised to the next, since the write may still be under way.
func (d *driver) observePorts(ctx context.Context, j *job, s state) (_ state, err error) {
	if s.ID == 0 {
		return s, nil
	}
	if !s.portsInDoubt.IsZero() && !s.portsInDoubt.After(j.Began) {
		s.provisional = s.provisional || j.Lagging() && len(s.ports) > 0
		if s, err = d.listPorts(ctx, s); err != nil {
			return s, err
		}
	}
	return d.readUnreadBackends(ctx, s)
}

// listPorts keeps the backends of the ports that are known and not in doubt.
func (d *driver) listPorts(ctx context.Context, s state) (state, error) {
	configs, err := d.client.Ports(ctx, s.ID)
	if err != nil {
		return s, cloudapi.Explain(err, "The ports of %s cannot be read", s.Summary)
	}
	ports := make([]port, len(configs))
	for i, config := range configs {
		ports[i] = portFrom(config)
		known, exists := s.port(ports[i].PortKey)
		sameAsKnown := exists && !known.inDoubt && !known.unread && (known.id == 0 || known.id == config.ID)
		if ports[i].unread = !sameAsKnown; sameAsKnown {
			ports[i].backends = known.backends
		}
	}
	s.ports, s.portsInDoubt = sortPorts(ports), time.Time{}
	s.portsListedAt, s.portsReadAt = time.Now(), time.Now()
	return s, nil
}

// readUnreadBackends keeps what it has read even if it fails, so that a NodeBalancer of many ports gets through a rate limit.
func (d *driver) readUnreadBackends(ctx context.Context, s state) (_ state, err error) {
	if !slices.ContainsFunc(s.ports, func(p port) bool { return p.unread }) {
		return s, nil
	}
	s.ports = slices.Clone(s.ports)
	for i, p := range s.ports {
		if !p.unread {
			continue
		}
		if s.ports[i], err = d.readBackends(ctx, s, p); err != nil {
			if cloud.AsProblem(err, "").Reason != string(cloudapi.Throttled) {
				s.portsInDoubt = s.portsListedAt
			}
			return s, err
		}
		s.portsReadAt = time.Now()
	}
	return s, nil
}

func (d *driver) readBackends(ctx context.Context, s state, p port) (port, error) {
	listed, err := d.client.Backends(ctx, s.ID, p.id)
	if err != nil {
		return p, cloudapi.Explain(err, "The backends of %s of %s cannot be read", p.PortKey, s.Summary)
	}
	p.backends, p.unread = make([]portBackend, len(listed)), false
	for i, raw := range listed {
		p.backends[i] = backendFrom(raw, p.PortKey)
	}
	return p, nil
}

// place finds where the NodeBalancer is, or is to be.
func (d *driver) place(ctx context.Context, j *job, s state) (_ state, err error) {
	w, private := &j.Spec, j.Spec.Frontend != spec.Place{}
	if err := d.readAttachments(ctx, j, s); err != nil {
		return s, err
	}
	attached := *cmp.Or(j.Notes.Attachments, &notes.VPCAttachments{})
	switch {
	case s.ID == 0 && private && j.Notes.FrontendIgnored:
		w.obstacle = new(frontendIgnored(j))
	case s.ID == 0 && spec.CheckAddress(j.NewAddress()) != nil:
		w.obstacle = spec.CheckAddress(j.NewAddress())
	case s.ID == 0:
		w.placement, err = d.placer.New(ctx, w.Spec, j.Request.Nodes)
	case !private || attached.Frontend.Subnet != 0 || j.Running:
		w.placement = d.placer.Existing(ctx, w.Spec, s.Summary, attached, s.kinds())
	case s.Label == j.Name && len(s.ports) == 0:
		j.Notes.FrontendIgnored, w.obstacle, w.discard = true, new(frontendIgnored(j)), true
	default:
		return s, balancer.Refuse("PrivateFrontendUnavailable", "use a NodeBalancer that has one, or remove the frontend annotations",
			"The Service asks for a private frontend, but %s is public, so it is not used", s.Summary)
	}
	if refusal, _ := errors.AsType[balancer.Failure](err); refusal.Kind == balancer.Refused {
		// It costs no call to notice when this has been fixed.
		w.obstacle, err = &refusal.Problem, nil
	}
	s.path = w.placement.Path
	return s, err
}

// readAttachments reads once where a NodeBalancer is in VPCs, if it may be in any.
func (d *driver) readAttachments(ctx context.Context, j *job, s state) (err error) {
	if known := j.Notes.Attachments; known != nil && known.Of != s.ID && (known.Of != 0 || j.Record.ID == 0) || s.ID == 0 {
		j.Notes.Attachments = nil
	}
	if s.ID == 0 || j.Notes.Attachments != nil || !d.mayBeInVPC(ctx, j, s) {
		return nil
	}
	if j.Notes.Attachments, err = d.placer.Attachments(ctx, s.ID); err == nil && j.Record.ID == 0 {
		j.Notes.Attachments.Of = s.ID
	}
	return err
}

func (d *driver) mayBeInVPC(ctx context.Context, j *job, s state) bool {
	kinds := s.kinds()
	asked := d.config.VPC.Enabled || j.Spec.Frontend != spec.Place{}
	if asked || kinds.InVPC || s.Connectivity == linodego.NBBackendConnectivityVPC {
		return true
	}
	hasBackends := kinds.IPv4 || kinds.IPv6
	return !hasBackends && d.placer.NodesNeedVPC(ctx, j.Spec.Spec, j.Request.Nodes)
}

func frontendIgnored(j *job) cloud.Problem {
	return cloud.Problem{
		Reason: "PrivateFrontendUnavailable",
		Cause:  "The API ignored the private frontend and made a public NodeBalancer, which was deleted before it had any port",
		Fix: fmt.Sprint("set LINODE_API_VERSION to v4beta, and ask Linode to enable private frontends for the account; then, to try again, ",
			balancer.ResetFix(j.Request.Service)),
	}
}

// overlappingRanges are the pod ranges of one version of the Nodes that cover Linode's private network.
type overlappingRanges struct {
	nodesVersion uint64
	ranges       []string
}

// checkNetwork warns of what concerns IPv4 backends.
func (d *driver) checkNetwork(j *job, path backend.Path) {
	if j.Spec.Backend != (spec.Place{}) && !d.config.VPC.Enabled && !path.IPv6 {
		j.Spec.warnings = append(j.Spec.warnings, cloud.Problem{
			Reason: "AnnotationIgnored", Cause: "The backend VPC annotations have no effect, since the flags do not turn VPC backends on",
			Fix: "set --vpc-names, and do not set --disable-nodebalancer-vpc-backends",
		})
	}
	if path.Subnet != nil || path.IPv6 {
		return
	}
	request, pods := &j.Request, d.podRanges.Load()
	if pods == nil || pods.nodesVersion != request.NodesVersion || request.NodesVersion == 0 {
		pods = &overlappingRanges{request.NodesVersion, backend.OverlappingRanges(request.Nodes)}
		d.podRanges.Store(pods)
	}
	j.Spec.warnings = append(j.Spec.warnings, backend.Overlaps(d.config.PodRanges, request.ServiceRanges, pods.ranges, request.Service.Spec.ClusterIPs)...)
}
