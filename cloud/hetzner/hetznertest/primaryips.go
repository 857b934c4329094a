package hetznertest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"strings"
	"time"
)

// The families of address, as the API names them.
const (
	ipv4 = "ipv4"
	ipv6 = "ipv6"
)

// PrimaryIP is a public address of a server or load balancer, or one that waits for either.
type PrimaryIP struct {
	ID         int64
	Name       string
	Type       string // ipv4 or ipv6
	IP         string // for ipv6, a /64
	Location   string
	Labels     map[string]string
	Created    time.Time
	AutoDelete bool
	Protected  bool
	Assignee   Resource // zero if it is free
}

func (ip *PrimaryIP) common() common { return common{ip.ID, &ip.Name, &ip.Labels, ip.Created} }

func (ip *PrimaryIP) clone() *PrimaryIP {
	copied := *ip
	copied.Labels = maps.Clone(ip.Labels)
	return &copied
}

// AddPrimaryIP adds a free Primary IP, by default of IPv4 in [Location]. It fills in what is left empty.
func (p *Project) AddPrimaryIP(ip PrimaryIP) PrimaryIP {
	defer p.sim.lock()()
	ip.Type, ip.Location = cmp.Or(ip.Type, ipv4), cmp.Or(ip.Location, Location)
	added := p.completePrimaryIP(ip.clone())
	mustSucceed(p.primaryIPs.check(added))
	p.primaryIPs.put(added)
	return *added.clone()
}

// PrimaryIPs returns the project's Primary IPs, those of servers included, in order of ID.
func (p *Project) PrimaryIPs() []PrimaryIP { return copies(p, p.primaryIPs) }

// PrimaryIP returns one Primary IP.
func (p *Project) PrimaryIP(id int64) (PrimaryIP, bool) { return copyOf(p, p.primaryIPs, id) }

func (s *Simulator) nextAddress(family string) string {
	if family == ipv4 {
		s.lastIPv4 = s.lastIPv4.Next()
		return s.lastIPv4.String()
	}
	s.lastIPv6++
	return fmt.Sprintf("2001:db8:%x:%x::/64", 1+s.lastIPv6/0xffff, 1+s.lastIPv6%0xffff)
}

// hostAddress is the address itself, or the first one of a /64.
func hostAddress(ip string) string {
	if block, err := netip.ParsePrefix(ip); err == nil {
		return block.Addr().Next().String()
	}
	return ip
}

func defaultReverseDNS(ip string) string { return "static." + ip + ".clients.example" }

func (p *Project) completePrimaryIP(ip *PrimaryIP) *PrimaryIP {
	ip.ID, ip.Created = p.nextID(), time.Now()
	ip.Name, ip.IP = cmp.Or(ip.Name, fmt.Sprint("primary_ip-", ip.ID)), cmp.Or(ip.IP, p.sim.nextAddress(ip.Type))
	return ip
}

func (p *Project) allocatePrimaryIP(family, location string, owner Resource) *PrimaryIP {
	ip := p.completePrimaryIP(&PrimaryIP{Type: family, Location: location, AutoDelete: true, Assignee: owner})
	p.primaryIPs.put(ip)
	return ip
}

func (p *Project) primaryIPsOf(owner Resource) []*PrimaryIP {
	var owned []*PrimaryIP
	for _, ip := range p.primaryIPs.items {
		if ip.Assignee == owner {
			owned = append(owned, ip)
		}
	}
	return owned
}

func (p *Project) releasePrimaryIPs(owner Resource) {
	for _, ip := range p.primaryIPsOf(owner) {
		ip.Assignee = Resource{}
		if ip.AutoDelete || owner.Type == kindBalancer && p.sim.quirks.PrimaryIPsDieWithBalancer {
			delete(p.primaryIPs.items, ip.ID)
		}
	}
}

// checkAssignable judges the Primary IP that a new load balancer names, if it names one.
func (p *Project) checkAssignable(id int64, family, location string) error {
	ip, err := p.primaryIPs.find(id)
	switch {
	case id == 0:
		return nil
	case err != nil:
		return err
	case ip.Type != family:
		return refusal(http.StatusPreconditionFailed, "primary_ip_version_mismatch", "the Primary IP is not of "+family)
	case ip.Assignee != Resource{}:
		return unprocessable("primary_ip_assigned", "the Primary IP is in use")
	case ip.Location != location:
		return unprocessable("primary_ip_datacenter_mismatch", "the Primary IP is in another location")
	}
	return nil
}

// renderAddress writes one of the public addresses of a server or load balancer.
func (p *Project) renderAddress(owner Resource, family, address string, reverseDNS any) object {
	shown := object{"ip": address, "dns_ptr": reverseDNS, "blocked": false}
	if ip, found := first(p.primaryIPsOf(owner), func(ip *PrimaryIP) bool { return ip.Type == family }); found {
		shown["id"] = ip.ID
	}
	return shown
}

func (ip *PrimaryIP) render(*Project) object {
	pointers := []object{}
	if !strings.Contains(ip.IP, ":") {
		pointers = append(pointers, object{"ip": ip.IP, "dns_ptr": defaultReverseDNS(ip.IP)})
	}
	return ip.common().with(object{
		"type": ip.Type, "ip": ip.IP, "dns_ptr": pointers, "blocked": false,
		"location":      locationNamed(ip.Location).render(),
		"auto_delete":   ip.AutoDelete,
		"protection":    object{"delete": ip.Protected},
		"assignee_type": cmp.Or(ip.Assignee.Type, kindServer),
		"assignee_id":   orNull(ip.Assignee.ID),
	})
}

func listPrimaryIPs(c *call) (any, error) {
	return c.primaryIPs.list(c, filter(c, "ip", c.primaryIPs.all(), func(ip *PrimaryIP) string { return ip.IP }))
}

func createPrimaryIP(c *call) (any, error) {
	var body struct {
		Name, Type string
		Location   reference
		Labels     map[string]string
		AutoDelete bool  `json:"auto_delete"`
		Assignee   int64 `json:"assignee_id"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	where, err := findLocation(body.Location)
	ip := &PrimaryIP{Name: body.Name, Type: body.Type, Location: where.name, Labels: body.Labels, AutoDelete: body.AutoDelete}
	err = cmp.Or(
		require(body.Assignee == 0, "assignee_id", "is not simulated"),
		err,
		require(ip.Type == ipv4 || ip.Type == ipv6, "type", "must be ipv4 or ipv6"),
		c.primaryIPs.check(ip),
	)
	if err != nil {
		return nil, err
	}
	c.primaryIPs.put(c.completePrimaryIP(ip))
	return object{kindPrimaryIP: ip.render(c.Project)}, nil
}

func updatePrimaryIP(c *call) (any, error) {
	return c.primaryIPs.update(c, func(ip *PrimaryIP) error {
		return cmp.Or(c.decode(&struct {
			AutoDelete *bool `json:"auto_delete"`
		}{&ip.AutoDelete}), ip.checkProtection())
	})
}

func protectPrimaryIP(c *call) (any, error) {
	return c.primaryIPs.protect(c, func(ip *PrimaryIP, protected bool) error {
		ip.Protected = protected
		return ip.checkProtection()
	})
}

func (ip *PrimaryIP) checkProtection() error {
	return require(!ip.Protected || !ip.AutoDelete, "auto_delete", "cannot be combined with protection")
}

func deletePrimaryIP(c *call) (any, error) {
	ip, err := c.primaryIPs.writable(c)
	switch {
	case err != nil:
		return nil, err
	case ip.Protected:
		return nil, protected(kindPrimaryIP)
	case ip.Assignee != Resource{}:
		return nil, unprocessable("must_be_unassigned", "the Primary IP is in use")
	}
	delete(c.primaryIPs.items, ip.ID)
	return nil, nil
}

func (p *Project) movePrimaryIPs(owner Resource, to *Project) {
	for _, ip := range p.primaryIPsOf(owner) {
		delete(p.primaryIPs.items, ip.ID)
		to.primaryIPs.put(ip)
	}
}
