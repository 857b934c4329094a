package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// product is a kind of thing that Linode bills. Firewalls and VPCs are free.
type product string

const (
	commonBalancers  product = "common NodeBalancers"
	premiumBalancers product = "premium or enterprise NodeBalancers"
	nanodes          product = "Linodes"

	nanode = "g6-nanode-1"
)

func productOf(collection string, body object) product {
	switch {
	case collection == linodes:
		return nanodes
	case collection == nodeBalancers && body["type"] != nil:
		return premiumBalancers
	case collection == nodeBalancers:
		return commonBalancers
	}
	return ""
}

// allowance is the most that a run creates.
func (a *account) allowance() map[product]int {
	most := map[product]int{commonBalancers: 46, nanodes: 7, premiumBalancers: 0}
	if a.premium {
		most[premiumBalancers] = 6
	}
	return most
}

// announce checks the tokens, and says what the run will do and cost. It only reads.
func (a *account) announce(ctx context.Context) error {
	profile, err := a.fetch(ctx, request{method: http.MethodGet, path: "/profile"})
	if err != nil {
		return fmt.Errorf("LINODE_API_TOKEN cannot be used: %w", err)
	}
	scopes := scopesOf(profile)
	for _, area := range []string{"linodes", "nodebalancers", "firewall", "vpc"} {
		if !slices.Contains(scopes, "*") && !slices.Contains(scopes, area+":read_write") {
			return fmt.Errorf("LINODE_API_TOKEN lacks the scope %s:read_write, without which the run could not clean up", area)
		}
	}
	if err := a.checkRegion(ctx); err != nil {
		return err
	}
	a.Printf("This runs against %s as %s, in %s. It creates at most:\n\n", a.url, profile.Text("username"), a.region)
	total := 0.0
	for _, kind := range []product{commonBalancers, premiumBalancers, nanodes} {
		if count := a.allowance()[kind]; count > 0 {
			hourly, err := a.price(ctx, kind)
			if err != nil {
				return fmt.Errorf("the price of %s is unknown: %w", kind, err)
			}
			a.Printf("  %2d %s, at $%g an hour\n", count, kind, hourly)
			total += float64(count) * hourly
		}
	}
	a.Printf("\nand some firewalls and a VPC, which are free. Linode bills each for a whole hour, so this costs about $%.2f.\n", total)
	if a.premium {
		a.Printf("That takes the highest price that the API lists. Two are enterprise NodeBalancers, which may cost more.\n")
	}
	a.Printf("Each gets the tag or label %s and is deleted at the end, even after an interrupt. Nothing else is changed,\n"+
		"though Linode puts a few behind the account's default firewall, if there is one, for as long as they exist.\n"+
		"If the run is killed, make acceptance CLEAN=%[1]s deletes what it left.\n\n", a.Tag)
	return nil
}

func scopesOf(answer reply) []string {
	return strings.Fields(strings.ReplaceAll(answer.Header.Get("X-OAuth-Scopes"), ",", " "))
}

// price is the hourly one that the API lists for the region.
func (a *account) price(ctx context.Context, kind product) (hourly float64, err error) {
	path, matches := "/nodebalancers/types", func(id string) bool { return (id == "nodebalancer") == (kind == commonBalancers) }
	if kind == nanodes {
		path, matches = "/linode/types", func(id string) bool { return id == nanode }
	}
	types, err := a.fetchAll(ctx, request{path: path})
	if err != nil {
		return 0, err
	}
	for _, plan := range types {
		price, regions := plan.At("price"), plan.At("region_prices").List()
		if i := slices.Index(texts(regions, "id"), a.region); i >= 0 {
			price = regions[i]
		}
		if amount, err := strconv.ParseFloat(price.Text("hourly"), 64); err == nil && matches(plan.Text("id")) {
			hourly = max(hourly, amount)
		}
	}
	if hourly == 0 {
		return 0, fmt.Errorf("%s does not list it", path)
	}
	return hourly, nil
}
