package backend

import (
	"context"
	"slices"
	"time"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
)

const regionsMaxAge = time.Hour

// Survey is what some Nodes' Linodes leave a new NodeBalancer to choose from.
type Survey struct {
	// NoPrivateIPs is set only if it is certain that none of them has one.
	NoPrivateIPs bool
	// WithLinodeInterfaces then lists the IDs of those that cannot be given one.
	WithLinodeInterfaces []int
}

// Survey looks at the Nodes in a region, through the shared list of Linodes.
func (v Validator) Survey(ctx context.Context, nodes []*v1.Node, region string) Survey {
	listing, err := v.Catalog.Listing(ctx)
	if err != nil {
		return Survey{}
	}
	path, survey := Path{Region: region}, Survey{NoPrivateIPs: true}
	for _, node := range nodes {
		linode, err := v.linodeOf(ctx, listing, node, path)
		lookupFailed := err != nil && !cloudapi.Is(err, cloudapi.NotFound)
		if lookupFailed || linode == nil && byNode(node, path).Addr.IsValid() {
			return Survey{}
		}
		if linode == nil || linode.Region != region {
			continue
		}
		if _, found := linode.PrivateIP(); found {
			return Survey{}
		}
		if linode.HasLinodeInterfaces {
			survey.WithLinodeInterfaces = append(survey.WithLinodeInterfaces, linode.ID)
		}
	}
	return survey
}

// RegionLacks reports whether the API lists a region without a capability. What cannot be read is not known to lack.
func (v Validator) RegionLacks(ctx context.Context, id string, capability linodego.RegionCapability) bool {
	if v.regions == nil {
		return false
	}
	regions, _ := v.regions.Get(ctx, regionsMaxAge)
	return slices.ContainsFunc(regions, func(region api.Region) bool {
		return region.ID == id && len(region.Capabilities) > 0 && !slices.Contains(region.Capabilities, capability)
	})
}
