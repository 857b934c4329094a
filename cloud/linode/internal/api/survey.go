package api

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"
)

// Scopes returns the token's scopes as the API states them: "*", or entries such as "linodes:read_only".
func (c *Client) Scopes(ctx context.Context) ([]string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base.JoinPath("profile").String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	return strings.Fields(strings.ReplaceAll(response.Header.Get("X-OAuth-Scopes"), ",", " ")), response.Body.Close()
}

// Grants reports whether scopes allow this access to an area. Where the API does not state them, they may.
func Grants(scopes []string, area, access string) bool {
	enough := []string{"unknown", "*", area + ":*", area + ":read_write", area + ":" + access}
	return len(scopes) == 0 || slices.ContainsFunc(scopes, func(scope string) bool { return slices.Contains(enough, scope) })
}

// NodeBalancerPrices lists what each plan costs.
func (c *Client) NodeBalancerPrices(ctx context.Context) ([]linodego.NodeBalancerType, error) {
	return whole(list(ctx, nil, c.linode.ListNodeBalancerTypes))
}
