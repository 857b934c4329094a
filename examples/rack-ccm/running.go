package main

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// running is what HAProxy has loaded for one Service.
type running struct {
	frontends []string
	// servers is keyed by backend/server.
	servers map[string]serverStatus
}

type serverStatus struct {
	status, weight, check string
	backend               string
	target                netip.AddrPort
}

func (r running) needsReload(c config) bool {
	version := c.Version()
	return !slices.EqualFunc(c.Ports, r.frontends, func(p port, loaded string) bool { return loaded == c.Listener(p)+version })
}

// listens reports whether HAProxy has one of the config's ports open, in any version.
func (r running) listens(c config, p port) bool {
	listener := c.Listener(p)
	return slices.ContainsFunc(r.frontends, func(name string) bool { return strings.HasPrefix(name, listener) })
}

// uses reports whether any frontend has the address.
func (r running) uses(address netip.Addr) bool {
	part := ":" + identifier(address.String()) + ":"
	return slices.ContainsFunc(r.frontends, func(name string) bool { return strings.Contains(name, part) })
}

// ports lists those that lead somewhere.
func (r running) ports() (ports []balancer.OpenPort) {
	backends := map[int][]balancer.Backend{}
	for id, found := range r.servers {
		// An ID has the form name:port/node:digest.
		_, rest, _ := strings.Cut(id, ":")
		text, server, _ := strings.Cut(rest, "/")
		node, _, _ := strings.Cut(server, ":")
		if number, err := strconv.Atoi(text); err == nil && found.status != "MAINT" {
			backends[number] = append(backends[number], balancer.Backend{Label: node, Addr: found.target.Addr(), NodePort: found.target.Port()})
		}
	}
	for _, number := range slices.Sorted(maps.Keys(backends)) {
		ports = append(ports, openPort(number, backends[number]))
	}
	return ports
}

// commandsFor changes backends with no reload. It adds before it takes away, and closes no connection.
func (r running) commandsFor(desired config) []string {
	var add, drain, remove []string
	unwanted := maps.Clone(r.servers)
	for _, p := range desired.Ports {
		for _, s := range desired.Servers(p) {
			id := desired.Backend(p) + "/" + s.Name
			found, exists := unwanted[id]
			delete(unwanted, id)
			switch {
			case !exists:
				add = append(add, "add server "+id+" "+s.Options+" weight "+s.Weight)
			case s.Weight == "0" && found.weight != "0":
				drain = append(drain, "set weight "+id+" 0")
			case s.Weight == "1" && found.weight != "1":
				add = append(add, "set weight "+id+" 1")
			}
			if !exists || found.status == "MAINT" {
				add = append(add, "enable health "+id, "enable server "+id)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(unwanted)) {
		if unwanted[id].status != "MAINT" {
			drain = append(drain, "disable server "+id)
		}
		remove = append(remove, "del server "+id)
	}
	if len(add)+len(drain) == 0 {
		return nil
	}
	return slices.Concat(add, drain, remove)
}

func (r running) health(c config) (health []cloud.PortHealth) {
	for _, p := range c.Ports {
		counts := cloud.PortHealth{Port: "port " + p.String(), Advice: "let HAProxy's machine reach the NodePorts through any firewall"}
		for _, s := range c.Servers(p) {
			switch found := r.servers[c.Backend(p)+"/"+s.Name]; {
			case strings.HasPrefix(found.status, "DOWN"):
				counts.Down++
			case strings.HasSuffix(found.check, "OK"):
				counts.Up++
			}
		}
		health = append(health, counts)
	}
	return health
}
