package linodetest

import "slices"

// The regions that lack something. Any other that a test names is a core region with VPCs.
const (
	// DistributedRegion has neither NodeBalancers nor VPCs.
	DistributedRegion = "us-den-10"
	RegionWithoutVPCs = "us-east"
)

func capabilities(region string) []string {
	switch region {
	case DistributedRegion:
		return []string{"Linodes", "Cloud Firewall"}
	case RegionWithoutVPCs:
		return []string{"Linodes", "Cloud Firewall", "Linode Interfaces", "NodeBalancers"}
	}
	return []string{"Linodes", "Cloud Firewall", "Linode Interfaces", "NodeBalancers", "VPCs"}
}

func (v checker) regionHas(region, capability string) {
	v.require(slices.Contains(capabilities(region), capability), "region", capability+" are not available in this region")
}

// listRegions lists the regions that the simulator names, and those in which the account has a Linode.
func listRegions(c *call) (any, error) {
	regions := []string{Region, DistributedRegion, RegionWithoutVPCs}
	for _, l := range c.linodes {
		regions = append(regions, l.Region)
	}
	slices.Sort(regions)
	return page(c, slices.Compact(regions), func(id string) any {
		siteType := "core"
		if id == DistributedRegion {
			siteType = "distributed"
		}
		return object{"id": id, "site_type": siteType, "capabilities": capabilities(id)}
	}, nil)
}
