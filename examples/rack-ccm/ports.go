package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/mooring-ccm/mooring/cloud"
)

// unavailablePorts returns, by number, why each port that the Service cannot have at an address is not to be had.
func unavailablePorts(ctx context.Context, s spec, o state, address netip.Addr) map[int32]cloud.Problem {
	own, claims := config{Name: s.name, Created: s.created, Address: address}, claimsAt(address, o.others)
	unavailable := map[int32]cloud.Problem{}
	for _, asked := range s.ports {
		p := port{Port: asked.number}
		_, stored := o.stored.port(p.Port)
		if other, claimed := claims[p.Port]; claimed && (!stored || other.isOlderThan(own)) {
			unavailable[p.Port] = cloud.Problem{
				Reason: "PortUnavailable", Cause: fmt.Sprintf("Port %s is not served: another Service has %s", p, own.Bind(p)),
				Fix: "choose another port, or give inventory.yaml a pool",
			}
		} else if !o.running.listens(own, p) {
			if err := tryPort(ctx, own.Bind(p)); err != nil {
				unavailable[p.Port] = cloud.Problem{
					Reason: "PortUnavailable", Cause: fmt.Sprintf("Port %s is not served: %v", p, err),
					Fix: "give this machine the pool's addresses, and move any program that listens on that port",
				}
			}
		}
	}
	return unavailable
}

// claimsAt returns the oldest config that has each port of an address. HAProxy would let several share its traffic.
func claimsAt(address netip.Addr, configs []config) map[int32]config {
	claims := map[int32]config{}
	for _, c := range configs {
		if c.Address != address {
			continue
		}
		for _, p := range c.Ports {
			if first, claimed := claims[p.Port]; !claimed || c.isOlderThan(first) {
				claims[p.Port] = c
			}
		}
	}
	return claims
}

// isOlderThan decides between two files that have one port. A file that lacks its Service's age gets it with the next sync.
func (c config) isOlderThan(other config) bool {
	switch {
	case c.Created == 0:
		return false
	case other.Created == 0:
		return true
	}
	return cmp.Or(cmp.Compare(c.Created, other.Created), cmp.Compare(c.Name, other.Name)) < 0
}

// tryPort finds out whether HAProxy could listen. haproxy -c does not, and a reload that cannot pauses every Service for seconds.
func tryPort(ctx context.Context, bind netip.AddrPort) error {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(bind))
	switch {
	case err == nil:
		return listener.Close()
	case !errors.Is(err, os.ErrPermission):
		return err
	}
	// HAProxy may have low ports where this process may not. Linux checks first that the address is this machine's.
	if conn, err := (&net.Dialer{Timeout: 100 * time.Millisecond}).DialContext(ctx, "tcp", bind.String()); err == nil {
		_ = conn.Close()
		return fmt.Errorf("a program listens on %s already", bind)
	}
	return nil
}
