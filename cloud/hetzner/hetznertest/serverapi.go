package hetznertest

import (
	"cmp"
	"fmt"
	"slices"
)

const serverDiskSize = 80

func (s *Server) render(p *Project) object {
	public := object{ipv4: nil, ipv6: nil, "floating_ips": []int64{}, "firewalls": []object{}}
	owner := Resource{kindServer, s.ID}
	if s.PublicIPv4 != "" {
		public[ipv4] = p.renderAddress(owner, ipv4, s.PublicIPv4, defaultReverseDNS(s.PublicIPv4))
	}
	if s.PublicIPv6 != "" {
		public[ipv6] = p.renderAddress(owner, ipv6, s.PublicIPv6, []object{})
	}
	return s.common().with(object{
		"status":      s.Status,
		"location":    locationNamed(s.Location).render(),
		"server_type": renderServerType(s.Type),
		"public_net":  public,
		"private_net": each(s.Networks, func(a Attachment) object {
			return object{"network": a.Network, "ip": a.IP, "alias_ips": []string{}, "mac_address": "86:00:00:00:00:01"}
		}),
		"load_balancers": p.balancers.idsWhere(func(lb *LoadBalancer) bool {
			return slices.ContainsFunc(lb.Targets, func(t Target) bool { return t.Server == s.ID })
		}),
		"locked":     slices.ContainsFunc(p.sim.running, func(a *action) bool { return a.project == p && a.on == owner }),
		"protection": object{"delete": false, "rebuild": false},

		// The rest is the same for every server.
		"image": nil, "iso": nil, "rescue_enabled": false, "backup_window": nil, "placement_group": nil,
		"outgoing_traffic": 0, "ingoing_traffic": 0, "included_traffic": includedTraffic,
		"volumes": []int64{}, "primary_disk_size": serverDiskSize,
	})
}

// serverTypes are those that the API lists. A server may have any other too.
func serverTypes() []string { return []string{"cpx12", "cpx22", "cpx32"} }

func renderServerType(name string) object {
	const monthlyPrice = 8
	return object{"id": 100 + slices.Index(serverTypes(), name), "name": name, "description": name, "cores": 2, "memory": 4,
		"disk": serverDiskSize, "storage_type": "local", "cpu_type": "shared", "architecture": "x86",
		"deprecated": false, "deprecation": nil, "prices": prices(monthlyPrice),
		"locations": each(locations(), func(l location) object {
			return object{"id": l.id, "name": l.name, "deprecation": nil, "recommended": true, "available": true}
		})}
}

// serverTypeName resolves the ID of a listed type.
func serverTypeName(r reference) string {
	listed, _ := first(serverTypes(), func(name string) bool { return string(r) == fmt.Sprint(renderServerType(name)["id"]) })
	return cmp.Or(listed, string(r))
}

func listServerTypes(c *call) (any, error) {
	names := filter(c, "name", serverTypes(), func(name string) string { return name })
	return page(c, "server_types", names, renderServerType)
}

func listServers(c *call) (any, error) {
	return c.servers.list(c, filter(c, "status", c.servers.all(), func(s *Server) string { return s.Status }))
}

func updateServer(c *call) (any, error) { return c.servers.update(c, checkHostname) }

type serverRequest struct {
	Name      string
	Type      reference `json:"server_type"`
	Image     reference
	Location  reference
	Labels    map[string]string
	Networks  []int64
	Start     bool `json:"start_after_create"`
	PublicNet struct {
		IPv4 bool `json:"enable_ipv4"`
		IPv6 bool `json:"enable_ipv6"`
	} `json:"public_net"`
}

func (r serverRequest) server() *Server {
	s := &Server{Name: r.Name, Type: serverTypeName(r.Type), Location: string(r.Location), Labels: r.Labels}
	s.Networks = In(r.Networks...)
	if !r.Start {
		s.Status = Off
	}
	if !r.PublicNet.IPv4 {
		s.PublicIPv4 = None
	}
	if !r.PublicNet.IPv6 {
		s.PublicIPv6 = None
	}
	return s
}

func createServer(c *call) (any, error) {
	body := serverRequest{Start: true}
	body.PublicNet.IPv4, body.PublicNet.IPv6 = true, true
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	err := cmp.Or(
		require(body.Name != "", "name", "is required"),
		require(body.Type != "", "server_type", "is required"),
		require(body.Image != "", "image", "is required"),
	)
	if err != nil {
		return nil, err
	}
	s, err := c.addServer(body.server())
	if err != nil {
		return nil, err
	}
	started := c.start(task{command: "create_server", on: Resource{kindServer, s.ID}})
	return object{"server": s.render(c.Project), "action": started, "next_actions": []object{}, "root_password": nil}, nil
}

func deleteServer(c *call) (any, error) {
	s, err := c.servers.writable(c)
	if err != nil {
		return nil, err
	}
	return object{"action": c.start(task{command: "delete_server", on: Resource{kindServer, s.ID}, change: func() error {
		c.removeServer(s.ID)
		return nil
	}})}, nil
}

func setPower(command, status string) handler {
	return func(c *call) (any, error) {
		return c.servers.act(c, command, func(s *Server) error {
			s.Status = status
			return nil
		})
	}
}
