package cloud

import (
	"net/netip"
	"time"
)

// PortHealth is what a load balancer's health checks say of one port.
type PortHealth struct {
	// Port names it, such as "port 443".
	Port string
	// Up and Down count backends. One that has not been checked is in neither.
	Up, Down int
	// Advice lists this cloud's likely causes of every backend being down, each with its fix.
	Advice string
	// ReachedAt holds, by Node name, the address at which each backend is reached. It is needed only when all are down.
	ReachedAt map[string]netip.Addr
	// CheckDelay is how long its checks may take to follow a pod of a Local Service, where traffic waits for them.
	CheckDelay time.Duration
}

// AllDown reports whether the port has checked backends, and none is up.
func (p PortHealth) AllDown() bool { return p.Up == 0 && p.Down > 0 }
