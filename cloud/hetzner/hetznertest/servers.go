package hetznertest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Two of the values of [Server.Status].
const (
	Running = "running"
	Off     = "off"
)

// None, as a public address given to [Project.AddServer], leaves the server without one.
const None = "none"

// Server is a cloud server. [Project.AddServer] fills in what is left empty.
type Server struct {
	ID         int64
	Name       string
	Type       string
	Location   string
	Status     string
	Labels     map[string]string
	Created    time.Time
	PublicIPv4 string
	PublicIPv6 string // a /64
	Networks   []Attachment
}

func (s *Server) common() common { return common{s.ID, &s.Name, &s.Labels, s.Created} }

func (s *Server) clone() *Server {
	copied := *s
	copied.Labels, copied.Networks = maps.Clone(s.Labels), slices.Clone(s.Networks)
	return &copied
}

// PrivateIP returns the server's address in a network, or nothing.
func (s Server) PrivateIP(network int64) string {
	attachment, _ := first(s.Networks, func(a Attachment) bool { return a.Network == network })
	return attachment.IP
}

// AddServer adds a server that is ready at once.
func (p *Project) AddServer(server Server) Server {
	defer p.sim.lock()()
	return *must(p.addServer(server.clone())).clone()
}

// Servers returns the project's servers, in order of ID.
func (p *Project) Servers() []Server { return copies(p, p.servers) }

// Server returns one server.
func (p *Project) Server(id int64) (Server, bool) { return copyOf(p, p.servers, id) }

// UpdateServer changes a server without any check or action. The change must not call the simulator.
func (p *Project) UpdateServer(id int64, change func(*Server)) {
	defer p.sim.lock()()
	change(must(p.servers.find(id)))
}

// DeleteServer deletes a server by hand, which leaves a successful delete_server action.
func (p *Project) DeleteServer(id int64) { p.MustDo("DELETE", fmt.Sprint("/servers/", id), nil) }

// MoveServer transfers a server to another project. It keeps its ID, leaves its networks and load balancers, and
// leaves no action behind.
func (p *Project) MoveServer(id int64, to *Project) {
	defer p.sim.lock()()
	server := must(p.servers.find(id))
	p.movePrimaryIPs(Resource{kindServer, id}, to)
	p.removeServer(id)
	server.Networks = nil
	to.servers.put(server)
}

func (p *Project) addServer(s *Server) (*Server, error) {
	if s.ID == 0 {
		s.ID = p.nextID()
	}
	p.useID(s.ID)
	s.Name = cmp.Or(s.Name, fmt.Sprint("server-", s.ID))
	s.Type, s.Status, s.Created = cmp.Or(s.Type, "cpx22"), cmp.Or(s.Status, Running), cmp.Or(s.Created, time.Now())
	where, err := findLocation(reference(cmp.Or(s.Location, Location)))
	if err = cmp.Or(err, require(!p.servers.has(s.ID), "id", "is taken"), checkHostname(s), p.servers.check(s)); err != nil {
		return nil, err
	}
	s.Location = where.name
	wanted := s.Networks
	s.Networks = nil
	for _, a := range wanted {
		if err := p.joinServer(s, attachRequest{Network: a.Network, IP: a.IP}); err != nil {
			return nil, err
		}
	}
	s.PublicIPv4 = p.addServerAddress(s, ipv4, s.PublicIPv4)
	s.PublicIPv6 = p.addServerAddress(s, ipv6, s.PublicIPv6)
	p.servers.put(s)
	return s, nil
}

func (p *Project) addServerAddress(s *Server, family, wanted string) string {
	if wanted == None {
		return ""
	}
	ip := p.allocatePrimaryIP(family, s.Location, Resource{kindServer, s.ID})
	ip.IP = cmp.Or(wanted, ip.IP)
	return ip.IP
}

func isHostname(name string) bool {
	return len(validation.IsDNS1123Subdomain(strings.ToLower(name))) == 0
}

func checkHostname(s *Server) error {
	return require(isHostname(s.Name), "name", "must be a host name")
}

func (p *Project) removeServer(id int64) {
	delete(p.servers.items, id)
	p.releasePrimaryIPs(Resource{kindServer, id})
	for _, lb := range p.balancers.items {
		lb.Targets = slices.DeleteFunc(lb.Targets, func(t Target) bool { return t.Server == id })
	}
}
