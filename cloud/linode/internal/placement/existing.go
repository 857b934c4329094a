package placement

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/notes"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/address"
)

// Kinds says which kinds of backend a NodeBalancer has. Under v4 nothing else shows which it takes.
type Kinds struct{ IPv4, IPv6, InVPC bool }

// Attachments reads where a NodeBalancer is in VPCs.
func (p Placer) Attachments(ctx context.Context, id int) (*notes.VPCAttachments, error) {
	rows, err := p.Client.VPCLinks(ctx, id)
	if err != nil {
		return nil, cloudapi.Explain(err, "The VPC settings of NodeBalancer %d cannot be read", id)
	}
	found := &notes.VPCAttachments{}
	for _, row := range rows {
		side := &found.Backend
		if row.Purpose == "frontend" {
			side = &found.Frontend
		}
		*side = notes.VPCAttachment{Subnet: row.SubnetID, IPv4: row.IPv4Range, IPv6: row.IPv6Range}
	}
	return found, nil
}

// InSubnet is false for a NodeBalancer whose private address is in another subnet than the frontend asked for.
func (p Placer) InSubnet(ctx context.Context, nb api.Summary, frontend spec.Place) (bool, error) {
	if addr, _ := netip.ParseAddr(nb.IPv4); !addr.IsPrivate() || frontend == (spec.Place{}) {
		return true, nil
	}
	asked, err := p.frontendSide(ctx, frontend)
	if err != nil {
		return false, cloudapi.Explain(err, "The frontend's subnet cannot be found")
	}
	actual, err := p.Attachments(ctx, nb.ID)
	return err == nil && actual.Frontend.Subnet == asked.SubnetID, err
}

// takesIPv6 reports whether the backends are to be IPv6, which is as asked only where nothing has fixed their kind.
func takesIPv6(nb api.Summary, kinds Kinds, inVPC, asked bool) bool {
	switch nb.Connectivity {
	case linodego.NBBackendConnectivityIPv6:
		return true
	case linodego.NBBackendConnectivityLegacy, linodego.NBBackendConnectivityVPC:
		return false
	case linodego.NBBackendConnectivityIPv6AndVPC:
		return asked || !inVPC
	}
	if kinds.IPv4 != kinds.IPv6 {
		return kinds.IPv6
	}
	return asked && (kinds.IPv6 || !inVPC)
}

// Existing follows a NodeBalancer as it is, and warns where the Service asks for something else. That never leads to a replacement.
func (p Placer) Existing(ctx context.Context, asked spec.Spec, nb api.Summary, attached notes.VPCAttachments, kinds Kinds) Placement {
	if asked.Unreadable(spec.BackendPath) {
		asked.IPv6Backends = kinds.IPv6
	}
	inVPC := attached.Backend.Subnet != 0 && nb.Connectivity != linodego.NBBackendConnectivityLegacy
	at := Placement{Type: nb.Type, Path: backend.Path{Region: nb.Region, IPv6: takesIPv6(nb, kinds, inVPC, asked.IPv6Backends)}}
	if inVPC && !at.Path.IPv6 {
		subnet, err := p.Network.Find(ctx, vpc.Reference{}, vpc.Reference{ID: attached.Backend.Subnet})
		subnet.ID, at.Path.Subnet, at.Path.Err = attached.Backend.Subnet, &subnet, err
	}
	if asked.Invalid || at.Path.Err != nil {
		return at
	}
	warn := func(reason, what string, wish, actual any) {
		at.Warnings = append(at.Warnings, cloud.Problem{
			Reason: reason,
			Cause:  fmt.Sprintf("The %s of %s is fixed at creation and cannot change in place: it stays %s, not %s", what, nb, actual, wish),
			Fix:    "undo the change, or get a new NodeBalancer: create a new Service and move the traffic to it",
		})
	}
	compare := func(what, outside string, actual notes.VPCAttachment, side Side, err error) {
		wish := notes.VPCAttachment{Subnet: side.SubnetID, IPv4: side.IPv4Range, IPv6: side.IPv6Range}
		if side.IPv4RangeAutoAssign {
			wish.IPv4 = ""
		}
		if err != nil {
			at.Warnings = append(at.Warnings, cloudapi.Explain(err, "The %s that the Service asks for cannot be found", what))
		} else if wish.Subnet != actual.Subnet || !takenFrom(actual.IPv4, wish.IPv4) || !takenFrom(actual.IPv6, wish.IPv6) {
			warn("FixedSettingChanged", what, describe(wish, outside), describe(actual, outside))
		}
	}
	if asked.Type != "" && nb.Type != "" && !spec.SameType(asked.Type, nb.Type) {
		warn("FixedSettingChanged", "type", asked.Type, nb.Type)
	}
	if cmp.Or(asked.ReservedIPv4, nb.IPv4) != nb.IPv4 {
		warn("NodeBalancerIPChangeIgnored", "address", asked.ReservedIPv4, nb.IPv4)
	}
	if family := map[bool]string{false: "IPv4", true: "IPv6"}; asked.IPv6Only && asked.IPv6Backends && !at.Path.IPv6 {
		at.Warnings = append(at.Warnings, cloud.Problem{
			Reason: "FixedSettingChanged",
			Cause:  fmt.Sprintf("spec.ipFamilies has only IPv6, so the nodePorts do not answer the IPv4 backends of %s, whose kind is fixed at creation", nb),
			Fix:    "set spec.ipFamilyPolicy to RequireDualStack, or get a new NodeBalancer by creating the Service anew",
		})
	} else if at.Path.IPv6 != asked.IPv6Backends {
		warn("FixedSettingChanged", "kind of backends", family[asked.IPv6Backends], family[at.Path.IPv6])
	} else if !at.Path.IPv6 && !p.VPC.Automatic {
		side, err := p.flaggedSide(ctx, asked)
		compare("backend network", "outside any VPC", attached.Backend, side, err)
	}
	side, err := p.frontendSide(ctx, asked.Frontend)
	compare("frontend", "public", attached.Frontend, side, err)
	return at
}

// takenFrom reports whether a range that the API shows lies in the one that was asked for, if any.
func takenFrom(actual, asked string) bool {
	part, _ := netip.ParsePrefix(actual)
	whole, _ := netip.ParsePrefix(asked)
	return asked == "" || address.Within(part, whole)
}

func describe(a notes.VPCAttachment, outside string) string {
	if a.Subnet == 0 {
		return outside
	}
	return strings.Join(strings.Fields(fmt.Sprintf("in subnet %d %s %s", a.Subnet, a.IPv4, a.IPv6)), " ")
}
