package nodebalancer

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
)

// links is where an existing NodeBalancer is in VPCs. That is fixed at creation, so it is read once and recorded.
type links struct {
	Backend  link `json:"backend,omitzero"`
	Frontend link `json:"frontend,omitzero"`
}

type link struct {
	Subnet int    `json:"subnet"`
	IPv4   string `json:"ipv4,omitempty"`
	IPv6   string `json:"ipv6,omitempty"`
}

func (p *pass) readLinks(ctx context.Context) (links, error) {
	concerned := p.config.VPC.Enabled || p.spec.Frontend != spec.Place{} || p.have.hasMember(func(m member) bool { return m.inVPC })
	if p.record.Links == nil && concerned {
		found, err := p.linksOf(ctx, p.have.id)
		if err != nil {
			return links{}, err
		}
		p.record.Links = &found
	}
	return *cmp.Or(p.record.Links, &links{}), nil
}

func (p *pass) linksOf(ctx context.Context, balancer int) (found links, err error) {
	rows, err := p.client.VPCLinks(ctx, balancer)
	if err != nil {
		return found, api.Explain(err, "The VPC settings of NodeBalancer %d cannot be read", balancer)
	}
	for _, row := range rows {
		side := &found.Backend
		if row.Purpose == "frontend" {
			side = &found.Frontend
		}
		*side = link{row.SubnetID, row.IPv4Range, row.IPv6Range}
	}
	return found, nil
}

// inFrontendSubnet drops the NodeBalancers that have the status's private address in another VPC than the Service's.
func (p *pass) inFrontendSubnet(ctx context.Context, matches []header) ([]header, error) {
	var kept []header
	for _, h := range matches {
		if addr, err := netip.ParseAddr(h.ipv4); err == nil && addr.IsPrivate() && p.spec.Frontend != (spec.Place{}) {
			asked, err := p.frontendSite(ctx)
			if err != nil {
				return nil, api.Explain(err, "The frontend's subnet cannot be found")
			}
			actual, err := p.linksOf(ctx, h.id)
			if err != nil {
				return nil, err
			}
			if actual.Frontend.Subnet != asked.SubnetID {
				continue
			}
		}
		kept = append(kept, h)
	}
	return kept, nil
}

// placeExisting follows the NodeBalancer as it is, and warns where the Service now asks for something else.
func (p *pass) placeExisting(ctx context.Context, want *wanted) error {
	fixed, err := p.readLinks(ctx)
	if err != nil {
		return err
	}
	if p.spec.Frontend != (spec.Place{}) && fixed.Frontend.Subnet == 0 && !p.running() {
		return p.rejectPublic(ctx)
	}
	if p.spec.Unreadable(spec.BackendPath) {
		want.path.IPv6 = p.have.hasIPv6Member()
	}
	if premium := p.have.plan != "" && p.have.plan != linodego.NBTypeCommon; premium && fixed.Backend.Subnet == 0 && !want.path.IPv6 && p.have.hasIPv6Member() {
		want.path.IPv6 = true
		want.warnings = append(want.warnings, cloud.Problem{
			Reason: "FixedSettingChanged",
			Cause:  fmt.Sprintf("NodeBalancer %d is premium and was created outside any VPC, so it cannot reach IPv4 backends: it keeps its IPv6 ones", p.have.id),
			Fix:    "turn IPv6 backends on again, or create a new Service and move the traffic to it",
		})
	}
	if id := fixed.Backend.Subnet; id != 0 && !want.path.IPv6 {
		subnet, err := p.judge.Network.Find(ctx, vpc.Reference{}, vpc.Reference{ID: id})
		if err != nil {
			subnet.ID, want.pathErr = id, err
		}
		want.path.Subnet = &subnet
	}
	if !p.spec.Invalid && want.pathErr == nil {
		want.warnings = append(want.warnings, p.fixedSettings(ctx, fixed, want.path.IPv6)...)
	}
	return nil
}

// fixedSettings names what the Service asks for that cannot change in place. It never leads to a replacement.
func (p *pass) fixedSettings(ctx context.Context, fixed links, ipv6 bool) (warnings []cloud.Problem) {
	warn := func(reason, what, asked, actual string) {
		warnings = append(warnings, cloud.Problem{
			Reason: reason,
			Cause:  fmt.Sprintf("The %s of NodeBalancer %d is fixed at creation and cannot change in place: it stays %s, not %s", what, p.have.id, actual, asked),
			Fix:    "undo the change, or create a new Service and move the traffic to it",
		})
	}
	if asked := p.spec.Type; asked != "" && p.have.plan != "" && asked != p.have.plan {
		warn("FixedSettingChanged", "type", string(asked), string(p.have.plan))
	}
	if asked := p.spec.ReservedIPv4; asked != "" && asked != p.have.ipv4 {
		warn("NodeBalancerIPChangeIgnored", "address", asked, p.have.ipv4)
	}
	compare := func(what, outside string, actual link, asked *site, err error) {
		if err != nil {
			warnings = append(warnings, api.Explain(err, "The %s that the Service asks for cannot be found", what))
			return
		}
		wish := actual
		if asked == nil {
			wish = link{}
		} else if wish.Subnet = asked.SubnetID; !asked.IPv4RangeAutoAssign {
			wish.IPv4, wish.IPv6 = cmp.Or(asked.IPv4Range, actual.IPv4), cmp.Or(asked.IPv6Range, actual.IPv6)
		}
		if wish != actual {
			warn("FixedSettingChanged", what, wish.describe(outside), actual.describe(outside))
		}
	}
	if !ipv6 {
		asked, err := p.backendSite(ctx, p.spec)
		compare("backend network", "outside any VPC", fixed.Backend, asked, err)
	}
	asked, err := p.frontendSite(ctx)
	compare("frontend", "public", fixed.Frontend, asked, err)
	return warnings
}

func (l link) describe(outside string) string {
	if l.Subnet == 0 {
		return outside
	}
	return strings.Join(strings.Fields(fmt.Sprintf("in subnet %d %s %s", l.Subnet, l.IPv4, l.IPv6)), " ")
}

// rejectPublic deals with a NodeBalancer that is public where a private one was asked for.
// One that was created for this Service has no ports yet, and is deleted.
func (p *pass) rejectPublic(ctx context.Context) error {
	if p.have.label != p.label() || len(p.have.ports) > 0 {
		return refuse("PrivateFrontendUnavailable", "use a NodeBalancer that has one, or remove the frontend annotations",
			"The Service asks for a private frontend, but NodeBalancer %d is public, so it is not used", p.have.id)
	}
	p.record.FrontendIgnored = true
	if err := p.deleteBalancer(ctx, p.have.header); err != nil {
		return err
	}
	p.record.NodeBalancer, p.record.Links = 0, nil
	return p.frontendIgnored()
}

func (p *pass) frontendIgnored() error {
	return refuse("PrivateFrontendUnavailable",
		"set LINODE_API_VERSION to v4beta, and ask Linode to enable private frontends for the account; then, to try again, "+resetFix(p.request.Service),
		"The API ignored the private frontend and made a public NodeBalancer, which was deleted before it had any port")
}
