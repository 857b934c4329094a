package loadbalancer

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/api"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
	"github.com/mooring-ccm/mooring/internal/words"
)

const (
	defaultType = "lb11"
	// offerAge is how old the lists of types and locations may be, and lookupAge one of things that users make.
	offerAge, lookupAge = time.Hour, time.Minute
)

// offer is what a load balancer can be created with.
type offer struct {
	types      *cloudapi.Shared[[]schema.LoadBalancerType]
	locations  *cloudapi.Shared[[]schema.Location]
	primaryIPs *cloudapi.Shared[[]schema.PrimaryIP]
}

func newOffer(client *api.Client) *offer {
	return &offer{
		types:      sharedList[schema.LoadBalancerType](client, "load_balancer_types"),
		locations:  sharedList[schema.Location](client, "locations"),
		primaryIPs: sharedList[schema.PrimaryIP](client, "primary_ips"),
	}
}

func sharedList[T any](client *api.Client, collection string) *cloudapi.Shared[[]T] {
	return cloudapi.NewShared(client.Token, func(ctx context.Context) ([]T, error) {
		all, err := api.List[T](ctx, client, collection, nil)
		if err != nil {
			return nil, cloudapi.Explain(err, "The %s cannot be listed", strings.ReplaceAll(collection, "_", " "))
		}
		return all, nil
	})
}

func unknownValue(key, value string, known []string) *cloud.Problem {
	return &cloud.Problem{
		Reason: "InvalidAnnotation", Fix: "correct it, or the controller's variable that gives its default",
		Cause: words.BadValue(spec.Prefix+key, value,
			strings.Join(slices.Compact(slices.Sorted(slices.Values(known))), ", ")),
	}
}

// sizeFor returns the type that a load balancer is to have. With a problem, that is the one that it has.
func (o *offer) sizeFor(
	ctx context.Context, lb *schema.LoadBalancer, asked string,
) (size schema.LoadBalancerType, _ *cloud.Problem, _ error) {
	if lb != nil {
		if size = lb.LoadBalancerType; asked == "" || asked == size.Name {
			return size, nil, nil
		}
	}
	types, err := o.types.Get(ctx, offerAge)
	if err != nil {
		return size, nil, err
	}
	var names []string
	for _, offered := range types {
		if offered.Name == cmp.Or(asked, defaultType) {
			return offered, nil, nil
		}
		names = append(names, offered.Name)
	}
	return size, unknownValue("type", cmp.Or(asked, defaultType), names), nil
}

// sizeThatFits lets a default type that is too small for the Service yield to the one that its load balancer has.
func sizeThatFits(j *job, s state) schema.LoadBalancerType {
	if !j.Spec.TypeIsDefault || s.lb == nil || len(checkSize(j, s)) == 0 {
		return s.size
	}
	byDefault := s.size
	if s.size = s.lb.LoadBalancerType; len(checkSize(j, s)) == 0 {
		return s.size
	}
	return byDefault
}

// placement is what is fixed when a load balancer is created, or the obstacle to that.
type placement struct {
	// location is empty if Hetzner is to choose one in the zone.
	location, zone string
	primaryIPs     schema.LoadBalancerCreateRequestPublicNet
	obstacle       *cloud.Problem
}

func (d *driver) place(ctx context.Context, j *job) (placement, error) {
	if problem := checkAddress(j.NewAddress()); problem != nil {
		return placement{obstacle: problem}, nil
	}
	at := placement{location: j.Spec.Place.Location, zone: j.Spec.Place.Zone}
	network, err := d.servers.Network.ID(ctx)
	if err == nil {
		err = cmp.Or(
			d.choosePrimaryIP(ctx, j, &at, "ipv4", j.Spec.PrimaryIPv4, &at.primaryIPs.IPv4),
			d.choosePrimaryIP(ctx, j, &at, "ipv6", j.Spec.PrimaryIPv6, &at.primaryIPs.IPv6),
			d.offer.placeByDefault(ctx, &at, j.Spec.DefaultPlace),
			d.offer.checkLocation(ctx, &at),
			d.checkPrivateAddress(ctx, j.Spec.Spec, network))
	}
	if balancer.KindOf(err) == balancer.Refused {
		return placement{obstacle: new(cloud.AsProblem(err, ""))}, nil
	}
	return at, err
}

// placeByDefault fills in what the Service has left open. The default location counts only inside the Service's zone.
func (o *offer) placeByDefault(ctx context.Context, at *placement, byDefault spec.Place) error {
	switch {
	case at.location != "":
		return nil
	case at.zone == "":
		at.location, at.zone = byDefault.Location, byDefault.Zone
		return nil
	}
	locations, err := o.locations.Get(ctx, offerAge)
	for _, location := range locations {
		if location.Name == byDefault.Location && location.NetworkZone == at.zone {
			at.location = location.Name
		}
	}
	return err
}

// checkLocation also fills in the location's zone.
func (o *offer) checkLocation(ctx context.Context, at *placement) error {
	if at.location == "" && at.zone == "" {
		return balancer.Refuse("LocationMissing",
			"set "+spec.Prefix+"location, or the controller's HCLOUD_LOAD_BALANCERS_LOCATION",
			"Nothing says where to create the load balancer")
	}
	locations, err := o.locations.Get(ctx, offerAge)
	if err != nil {
		return err
	}
	var names, zones []string
	for _, location := range locations {
		if location.Name == at.location || at.location == "" && location.NetworkZone == at.zone {
			at.zone = location.NetworkZone
			return nil
		}
		names, zones = append(names, location.Name), append(zones, location.NetworkZone)
	}
	problem := unknownValue("location", at.location, names)
	if at.location == "" {
		problem = unknownValue("network-zone", at.zone, zones)
	}
	return balancer.Failure{Kind: balancer.Refused, Problem: *problem}
}

// choosePrimaryIP finds the one that a Service names, whose location is then the load balancer's.
func (d *driver) choosePrimaryIP(ctx context.Context, j *job, at *placement, family, asked string, id *int64) error {
	reason, source, orElse := "PrimaryIPUnavailable", spec.Prefix+"primary-"+family, ""
	if field := j.NewAddress(); field != "" && spec.FamilyOf(field) == family {
		asked, reason, source, orElse = field, balancer.AddressUnavailable, "spec.loadBalancerIP", "; or "+addressFix
	}
	if asked == "" {
		return nil
	}
	moment := time.Now().Add(-lookupAge)
	if j.Edited {
		moment = j.ListedSince
	}
	all, err := d.offer.primaryIPs.Since(ctx, moment)
	if err != nil {
		return err
	}
	refuse := func(why, fix string) error {
		return balancer.Refuse(reason, fix+orElse, "%s names %q, %s", source, asked, why)
	}
	i := slices.IndexFunc(all, func(ip schema.PrimaryIP) bool { return ip.Type == family && isNamed(ip, asked) })
	if i < 0 {
		return refuse("which is no Primary IP of that family in the project", "create it, or correct the value")
	}
	switch ip := all[i]; {
	case ip.AssigneeID != nil:
		return refuse(fmt.Sprintf("which %s %d has", ip.AssigneeType, *ip.AssigneeID), "name a free one")
	case ip.AutoDelete:
		return refuse("which would be deleted with the load balancer", "turn off its auto_delete")
	case at.location != "" && at.location != ip.Location.Name:
		return refuse(fmt.Sprintf("which is in %s and not in %s", ip.Location.Name, at.location),
			"set "+spec.Prefix+"location to its location")
	}
	*id, at.location = all[i].ID, all[i].Location.Name
	return nil
}

func isNamed(ip schema.PrimaryIP, asked string) bool {
	addr, _ := netip.ParseAddr(asked)
	prefix, _ := netip.ParsePrefix(ip.IP)
	return asked == fmt.Sprint(ip.ID) || asked == ip.Name || asked == ip.IP || prefix.Contains(addr)
}

// A product is a type and a location or zone. After lessThan may come the type that it replaces.
const lessThan = " less "

func productOf(size, place string) string { return size + " in " + place }

// MonthlyCost implements cloud.Pricer, with prices before tax.
func (m *Manager) MonthlyCost(ctx context.Context, product string) (float64, error) {
	product, replaced, _ := strings.Cut(product, lessThan)
	size, place, _ := strings.Cut(product, " in ")
	price, err := m.driver.offer.price(ctx, size, place)
	if replaced == "" || err != nil {
		return price, err
	}
	saved, err := m.driver.offer.price(ctx, replaced, place)
	return price - saved, err
}

func (o *offer) price(ctx context.Context, size, place string) (float64, error) {
	types, typesErr := o.types.Get(ctx, offerAge)
	locations, locationsErr := o.locations.Get(ctx, offerAge)
	if i := slices.IndexFunc(locations, func(l schema.Location) bool { return l.NetworkZone == place }); i >= 0 {
		place = locations[i].Name
	}
	for _, offered := range types {
		for _, price := range offered.Prices {
			if offered.Name == size && price.Location == place {
				return strconv.ParseFloat(price.PriceMonthly.Net, 64)
			}
		}
	}
	return 0, cmp.Or(typesErr, locationsErr, fmt.Errorf("no price is listed for %s in %s", size, place))
}

// Currency is cloud.Cloud.Currency. Prices are in that of the project's owner.
func (m *Manager) Currency(ctx context.Context) string {
	var reply struct {
		Pricing struct{ Currency string }
	}
	// The amounts are worth showing even without it.
	_ = m.driver.client.Call(ctx, http.MethodGet, "/pricing", nil, &reply)
	return cmp.Or(reply.Pricing.Currency, "in the account's currency")
}
