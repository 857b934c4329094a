package linodetest

import "slices"

// DistributedRegion is the one region that is a distributed one. Any other that a test names is a core region.
const DistributedRegion = "us-den-10"

// listRegions lists the regions that the simulator names, and those in which the account has a Linode.
func listRegions(c *call) (any, error) {
	regions := []string{Region, DistributedRegion}
	for _, l := range c.linodes {
		regions = append(regions, l.Region)
	}
	slices.Sort(regions)
	return page(c, slices.Compact(regions), func(id string) any {
		if id == DistributedRegion {
			return object{"id": id, "site_type": "distributed"}
		}
		return object{"id": id, "site_type": "core"}
	}, nil)
}
