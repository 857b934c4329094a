package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
)

const (
	balancerType      = "lb11"
	defaultServerType = "cpx12"
)

// allowance is the most that a run creates of what is billed.
func allowance() map[string]int { return map[string]int{balancers: 31, servers: 3, primaryIPs: 2} }

// announce checks the token, and says what the run will do and cost. It only reads.
func (p *project) announce(ctx context.Context) error {
	if _, err := acceptance.Succeeded(p.send(ctx, http.MethodGet, "/locations", nil)); err != nil {
		return fmt.Errorf("HCLOUD_TOKEN cannot be used: %w", err)
	}
	perBalancer, err := p.price(ctx, "/load_balancer_types", balancerType)
	if err != nil {
		return fmt.Errorf("%w: check HCLOUD_LOCATION", err)
	}
	perServer, err := p.price(ctx, "/server_types", p.serverType)
	if err != nil {
		return fmt.Errorf("%w: set HCLOUD_SERVER_TYPE to an x86 type that is sold there", err)
	}
	most := allowance()
	total := float64(most[balancers])*perBalancer + float64(most[servers])*perServer
	p.Printf("This runs against %s, in %s. It creates at most:\n\n", p.endpoint, p.location)
	p.Printf("  %2d load balancers of the type %s, at %g an hour\n", most[balancers], balancerType, perBalancer)
	p.Printf("  %2d servers of the type %s, at %g an hour, which are never started\n", most[servers], p.serverType, perServer)
	p.Printf("\nand some networks and certificates, which are free. Hetzner bills each for a whole hour, so this\n"+
		"costs about %.2f in the account's currency. The servers' addresses and %d Primary IPs are billed on\n"+
		"top, and one load balancer is placed in another network zone, at that zone's price.\n\n", total, most[primaryIPs])
	p.Printf("Each gets the label %s=%s and is deleted at the end, even after an\n"+
		"interrupt. Nothing else is changed. If the run is killed, this deletes what it left:\n\n"+
		"  %s CLEAN=%[2]s\n\n", tagLabel, p.Tag, command)
	return nil
}

// price is the hourly one, with tax, that the API lists for a type in the location.
func (p *project) price(ctx context.Context, collection, name string) (float64, error) {
	types, err := p.fetchAll(ctx, collection)
	if err != nil {
		return 0, err
	}
	for _, t := range types {
		prices := t.At("prices").List()
		if i := slices.Index(acceptance.Texts(prices, "location"), p.location); i >= 0 && t.Text("name") == name {
			return strconv.ParseFloat(prices[i].Text("price_hourly.gross"), 64)
		}
	}
	return 0, fmt.Errorf("the API lists no price for %s in %s", name, p.location)
}
