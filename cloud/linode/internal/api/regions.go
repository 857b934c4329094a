package api

import "context"

// CoreRegions lists the IDs of the regions that are not distributed ones. It needs no scope.
func (c *Client) CoreRegions(ctx context.Context) (ids []string, err error) {
	type region struct {
		ID       string
		SiteType string `json:"site_type"`
	}
	regions, err := whole(list(ctx, nil, pages[region](c, "regions")))
	for _, region := range regions {
		if region.SiteType == "core" {
			ids = append(ids, region.ID)
		}
	}
	return ids, err
}
