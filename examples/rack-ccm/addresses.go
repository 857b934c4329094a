package main

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// holdPeriod is how long a freed address is kept from other Services, since DNS records and clients still lead to it.
const holdPeriod = time.Hour

const holdSuffix = ".freed"

// hold is a freed address's file. Its text is the namespace and name of the last owner, and its time is when that left.
type hold struct {
	owner string
	until time.Time
}

func (d directory) holdPath(address netip.Addr) string { return d.path(address.String() + holdSuffix) }

// holds returns those that have not ended.
func (d directory) holds() (map[netip.Addr]hold, error) {
	paths, err := d.list("*" + holdSuffix)
	if err != nil {
		return nil, err
	}
	holds := map[netip.Addr]hold{}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		until := info.ModTime().Add(holdPeriod)
		address, err := netip.ParseAddr(strings.TrimSuffix(filepath.Base(path), holdSuffix))
		if err != nil || time.Now().After(until) {
			continue
		}
		owner, err := firstLine(path)
		if err != nil {
			return nil, err
		}
		holds[address] = hold{owner, until}
	}
	return holds, nil
}

// chooseAddress prefers the stored one, then the one in the Service's status, then its loadBalancerIP,
// then one that a Service of the same name has just freed, and then the first that is free.
func chooseAddress(s spec, o state) (netip.Addr, error) {
	switch {
	case o.stored.Address.IsValid():
		return o.stored.Address, nil
	case o.inventoryFault != nil:
		return netip.Addr{}, o.inventoryFault
	case len(o.inventory.Pool) == 0 && o.inventory.Proxy.IsValid():
		if s.address != "" && s.address != o.inventory.Proxy.String() {
			return netip.Addr{}, addressUnavailable(s, "every Service has the address "+o.inventory.Proxy.String())
		}
		return o.inventory.Proxy, nil
	}
	taken := map[netip.Addr]bool{}
	for _, other := range o.others {
		taken[other.Address] = true
	}
	unused := func(address netip.Addr) bool {
		return o.inventory.inPool(address) && !taken[address] && s.publisher(address.String()) == nil
	}
	free := func(address netip.Addr) bool {
		h, held := o.holds[address]
		return (!held || h.owner == s.owner) && unused(address)
	}
	for _, ingress := range s.published {
		if published, _ := netip.ParseAddr(ingress.IP); free(published) {
			return published, nil
		}
	}
	if s.address != "" {
		return askedAddress(s, o, free)
	}
	held := slices.SortedFunc(maps.Keys(o.holds), netip.Addr.Compare)
	if i := slices.IndexFunc(held, free); i >= 0 {
		return held[i], nil
	}
	for _, r := range o.inventory.Pool {
		for address := r.Addr(); r.Contains(address); address = address.Next() {
			if free(address) {
				return address, nil
			}
		}
	}
	return netip.Addr{}, poolFull(o, slices.DeleteFunc(held, func(address netip.Addr) bool { return !unused(address) }))
}

// askedAddress holds spec.loadBalancerIP to the same rules as any other address.
func askedAddress(s spec, o state, free func(netip.Addr) bool) (netip.Addr, error) {
	asked, _ := netip.ParseAddr(s.address)
	h, held := o.holds[asked]
	switch {
	case free(asked):
		return asked, nil
	case !o.inventory.inPool(asked):
		return netip.Addr{}, addressUnavailable(s, "that is not in the pool "+some(o.inventory.Pool))
	case held && h.owner != s.owner:
		return netip.Addr{}, addressUnavailable(s, "that is held for a deleted Service until "+h.until.UTC().Format(time.RFC3339))
	}
	return netip.Addr{}, addressUnavailable(s, "another Service has that")
}

func addressUnavailable(s spec, why string) cloud.Problem {
	return cloud.Problem{
		Reason: balancer.AddressUnavailable, Cause: fmt.Sprintf("spec.loadBalancerIP is %q, but %s", s.address, why),
		Fix: "name an address that is free, or remove the field to get any",
	}
}

// poolFull is given the addresses that only their holds keep from being free.
func poolFull(o state, held []netip.Addr) cloud.Problem {
	problem := cloud.Problem{
		Reason: "AddressPoolFull", Cause: fmt.Sprintf("The pool %s has no free address", some(o.inventory.Pool)),
		Fix: "add addresses to pool in inventory.yaml, or delete a Service",
	}
	if len(held) > 0 {
		next := slices.MinFunc(held, func(a, b netip.Addr) int { return o.holds[a].until.Compare(o.holds[b].until) })
		problem.Cause += fmt.Sprintf(". %s is held until %s, since clients of a deleted Service may still use it",
			next, o.holds[next].until.UTC().Format(time.RFC3339))
		problem.Fix = fmt.Sprintf("wait, add addresses to pool in inventory.yaml, or delete services/%s%s", next, holdSuffix)
	}
	return problem
}
