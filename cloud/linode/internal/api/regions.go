package api

import (
	"context"

	"github.com/linode/linodego/v2"
)

// Region is what one region offers.
type Region struct {
	ID           string
	SiteType     string `json:"site_type"`
	Capabilities []linodego.RegionCapability
}

// Regions needs no scope.
func (c *Client) Regions(ctx context.Context) ([]Region, error) {
	return whole(list(ctx, nil, pages[Region](c, "regions")))
}

// CoreRegions lists the IDs of the regions that are not distributed ones.
func (c *Client) CoreRegions(ctx context.Context) (ids []string, err error) {
	regions, err := c.Regions(ctx)
	for _, region := range regions {
		if region.SiteType == "core" {
			ids = append(ids, region.ID)
		}
	}
	return ids, err
}
