package hetznertest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
)

// Values of [RobotServer.OperatingStatus].
const (
	RobotRunning      = "running"
	RobotShutOff      = "shut off"
	RobotNotSupported = "not supported"
)

// Robot is the simulated API for dedicated servers. Its paths have no version, and it knows no projects.
type Robot struct {
	*simulator.Front

	sim        *Simulator // whose lock guards the rest
	password   string
	logins     map[string]robotLogin
	servers    map[int]RobotServer
	lastNumber int

	limits       RobotLimits
	calls        map[string][]time.Time // in the last hour, by limit
	failedLogins int
	blockedUntil time.Time
}

type robotLogin struct {
	password string
	only     int // the one server that it sees, or zero for all
}

// RobotServer is a dedicated server. [Robot.AddServer] fills in what is left empty.
type RobotServer struct {
	Number          int
	Name            string
	Product         string
	Datacenter      string // such as FSN1-DC14
	IPv4            string // [None] leaves it without one
	IPv6Net         string // the first address of its /64, without a length; or None
	OperatingStatus string
	NoReset         bool // it has no entry under /reset
}

const robotUser = "#ws+simulated"

func newRobot(sim *Simulator) *Robot {
	r := &Robot{
		sim: sim, password: rand.Text(), lastNumber: 2000,
		servers: map[int]RobotServer{}, calls: map[string][]time.Time{},
	}
	r.logins = map[string]robotLogin{robotUser: {password: r.password}}
	r.Front = simulator.NewFront(simulator.API{
		Serves: func(operation string) bool { return robotRoutes()[operation] != nil },
		Answer: r.answer,
	})
	return r
}

// Credentials returns the login that sees the whole account.
func (r *Robot) Credentials() (user, password string) { return robotUser, r.password }

// AddAdminLogin returns a login that sees only one server.
func (r *Robot) AddAdminLogin(number int) (user, password string) {
	defer r.sim.lock()()
	user, password = fmt.Sprintf("#%d+admin", number), rand.Text()
	r.logins[user] = robotLogin{password: password, only: number}
	return user, password
}

// AddServer adds a dedicated server, whose public addresses can then be targets.
func (r *Robot) AddServer(s RobotServer) RobotServer {
	defer r.sim.lock()()
	s.Number = cmp.Or(s.Number, r.lastNumber+1)
	r.lastNumber = max(r.lastNumber, s.Number)
	s.Name = cmp.Or(s.Name, fmt.Sprint("dedicated-", s.Number))
	s.Product, s.Datacenter = cmp.Or(s.Product, "AX41-NVMe"), cmp.Or(s.Datacenter, "FSN1-DC14")
	s.OperatingStatus = cmp.Or(s.OperatingStatus, RobotRunning)
	s.IPv4, s.IPv6Net = r.address(ipv4, s.IPv4), r.address(ipv6, s.IPv6Net)
	r.servers[s.Number] = s
	return s
}

func (r *Robot) address(family, wanted string) string {
	if wanted == None {
		return ""
	}
	return cmp.Or(wanted, strings.TrimSuffix(r.sim.nextAddress(family), "/64"))
}

// UpdateServer changes a server. The change must not call the simulator.
func (r *Robot) UpdateServer(number int, change func(*RobotServer)) {
	defer r.sim.lock()()
	s := r.mustFind(number)
	change(&s)
	r.servers[number] = s
}

// DeleteServer cancels a server. Load balancers keep its address as a target.
func (r *Robot) DeleteServer(number int) {
	defer r.sim.lock()()
	delete(r.servers, r.mustFind(number).Number)
}

// Servers returns the dedicated servers, in order of number.
func (r *Robot) Servers() []RobotServer {
	defer r.sim.lock()()
	return r.visibleTo(robotLogin{})
}

func (r *Robot) mustFind(number int) RobotServer {
	s, found := r.servers[number]
	if !found {
		mustSucceed(notFound("dedicated server"))
	}
	return s
}

func (r *Robot) visibleTo(login robotLogin) []RobotServer {
	all := slices.SortedFunc(maps.Values(r.servers), func(a, b RobotServer) int { return a.Number - b.Number })
	return slices.DeleteFunc(all, func(s RobotServer) bool { return login.only != 0 && login.only != s.Number })
}

func (r *Robot) owns(ip netip.Addr) bool {
	return slices.ContainsFunc(r.visibleTo(robotLogin{}), func(s RobotServer) bool {
		block, _ := netip.ParsePrefix(s.IPv6Net + "/64")
		return s.IPv4 == ip.String() || block.Contains(ip)
	})
}
