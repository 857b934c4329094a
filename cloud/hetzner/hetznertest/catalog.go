package hetznertest

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Where resources are made unless a test says otherwise.
const (
	Location    = "fsn1"
	NetworkZone = "eu-central"
)

type location struct {
	id                        int64
	name, zone, city, country string
}

func locations() []location {
	return []location{
		{1, Location, NetworkZone, "Falkenstein", "DE"},
		{2, "nbg1", NetworkZone, "Nuremberg", "DE"},
		{3, "hel1", NetworkZone, "Helsinki", "FI"},
		{4, "ash", "us-east", "Ashburn, VA", "US"},
		{5, "hil", "us-west", "Hillsboro, OR", "US"},
		{6, "sin", "ap-southeast", "Singapore", "SG"},
	}
}

func first[T any](items []T, selects func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, selects); i >= 0 {
		return items[i], true
	}
	return item, false
}

func findLocation(r reference) (location, error) {
	l, found := first(locations(), func(l location) bool { return r.is(l.id, l.name) })
	return l, require(found, "location", "is not a location")
}

func firstLocationIn(zone string) (location, error) {
	l, found := first(locations(), func(l location) bool { return l.zone == zone })
	return l, require(found, "network_zone", "is not a network zone")
}

func locationNamed(name string) location { return must(findLocation(reference(name))) }

func (l location) render() object {
	return object{"id": l.id, "name": l.name, "description": l.city, "city": l.city, "country": l.country,
		"latitude": 0, "longitude": 0, "network_zone": l.zone}
}

func listLocations(c *call) (any, error) {
	return page(c, "locations", filter(c, "name", locations(), func(l location) string { return l.name }), location.render)
}

func getLocation(c *call) (any, error) {
	l, err := findLocation(reference(c.command()))
	if err != nil {
		return nil, notFound("location")
	}
	return object{"location": l.render()}, nil
}

// LoadBalancerType is a size of load balancer. The prices are examples.
type LoadBalancerType struct {
	ID                                       int64
	Name                                     string
	MaxServices, MaxTargets, MaxCertificates int
	MaxConnections                           int
	MonthlyPrice                             float64   // net, in every location
	Deprecated                               time.Time // zero if it is not
}

func loadBalancerTypes() []LoadBalancerType {
	return []LoadBalancerType{
		{ID: 1, Name: "lb11", MaxServices: 5, MaxTargets: 25, MaxCertificates: 10, MaxConnections: 10000, MonthlyPrice: 7.5},
		{ID: 2, Name: "lb21", MaxServices: 15, MaxTargets: 75, MaxCertificates: 25, MaxConnections: 20000, MonthlyPrice: 21},
		{ID: 3, Name: "lb31", MaxServices: 30, MaxTargets: 150, MaxCertificates: 50, MaxConnections: 40000, MonthlyPrice: 43},
	}
}

// SetLoadBalancerType changes the type with a name, which it adds first if there is none.
func (s *Simulator) SetLoadBalancerType(name string, change func(*LoadBalancerType)) {
	defer s.lock()()
	i := slices.IndexFunc(s.types, func(t LoadBalancerType) bool { return t.Name == name })
	if i < 0 {
		i = len(s.types)
		s.types = append(s.types, LoadBalancerType{ID: int64(i + 1), Name: name})
	}
	change(&s.types[i])
}

func (s *Simulator) findType(r reference) (LoadBalancerType, error) {
	t, found := first(s.types, func(t LoadBalancerType) bool { return r.is(t.ID, t.Name) })
	return t, require(found, "load_balancer_type", "is not a type of load balancer")
}

const includedTraffic = 20 << 40

func prices(monthly float64) []object {
	const hoursBilled, vat = 625, 1.19
	price := func(net float64) object {
		return object{"net": fmt.Sprintf("%.4f", net), "gross": fmt.Sprintf("%.4f", net*vat)}
	}
	return each(locations(), func(l location) object {
		return object{"location": l.name, "price_monthly": price(monthly), "price_hourly": price(monthly / hoursBilled),
			"included_traffic": includedTraffic, "price_per_tb_traffic": price(1)}
	})
}

func (t LoadBalancerType) render() object {
	return object{"id": t.ID, "name": t.Name, "description": strings.ToUpper(t.Name), "max_connections": t.MaxConnections,
		"max_services": t.MaxServices, "max_targets": t.MaxTargets, "max_assigned_certificates": t.MaxCertificates,
		"deprecated": timestamp(t.Deprecated), "deprecation": t.renderDeprecation(), "prices": prices(t.MonthlyPrice)}
}

func (t LoadBalancerType) renderDeprecation() any {
	if t.Deprecated.IsZero() {
		return nil
	}
	return object{"announced": timestamp(t.Deprecated), "unavailable_after": timestamp(t.Deprecated.AddDate(0, 3, 0))}
}

func listLoadBalancerTypes(c *call) (any, error) {
	types := filter(c, "name", slices.Clone(c.sim.types), func(t LoadBalancerType) string { return t.Name })
	return page(c, "load_balancer_types", types, LoadBalancerType.render)
}

func getLoadBalancerType(c *call) (any, error) {
	t, err := c.sim.findType(reference(c.command()))
	if err != nil {
		return nil, notFound("load_balancer_type")
	}
	return object{"load_balancer_type": t.render()}, nil
}
