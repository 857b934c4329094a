package backend

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

func ip(last byte) netip.Addr { return netip.AddrFrom4([4]byte{192, 168, 128, last}) }

func TestChoose(t *testing.T) {
	node := func(name string, found balancer.Candidate) Candidate {
		return Candidate{Candidate: found, Node: name, Label: name}
	}
	usable := func(name string, last byte) Candidate { return node(name, balancer.Candidate{Addr: ip(last)}) }
	refused := func(name string, last byte) Candidate {
		return node(name, balancer.Candidate{Addr: ip(last), Refused: true})
	}
	doubtful := func(name string, reported ...netip.Addr) Candidate {
		return node(name, balancer.Candidate{Doubt: true, Reported: reported})
	}
	current := CurrentOf([]balancer.OpenPort{{Backends: slices.Values([]balancer.Backend{{Label: "old", Addr: ip(1)}})}})
	for name, c := range map[string]struct {
		candidates          []Candidate
		want                []netip.Addr
		leftOut, unverified int
	}{
		"a fact removes":             {candidates: []Candidate{node("old", balancer.Candidate{}), usable("new", 2)}, want: []netip.Addr{ip(2)}, leftOut: 1},
		"a doubt keeps, by label":    {candidates: []Candidate{doubtful("old")}, want: []netip.Addr{ip(1)}, unverified: 1},
		"a doubt keeps, by address":  {candidates: []Candidate{doubtful("renamed", ip(1))}, want: []netip.Addr{ip(1)}, unverified: 1},
		"a doubt adds nothing":       {candidates: []Candidate{doubtful("new", ip(2))}, leftOut: 1},
		"one address, one backend":   {candidates: []Candidate{usable("one", 2), usable("two", 2)}, want: []netip.Addr{ip(2)}},
		"a refused one is left out":  {candidates: []Candidate{usable("old", 1), refused("new", 2)}, want: []netip.Addr{ip(1)}, leftOut: 1},
		"unless it serves already":   {candidates: []Candidate{refused("old", 1)}, want: []netip.Addr{ip(1)}},
		"the limit spares who serve": {candidates: []Candidate{usable("a", 2), usable("b", 3), usable("old", 1)}, want: []netip.Addr{ip(2), ip(1)}, leftOut: 1},
	} {
		t.Run(name, func(t *testing.T) {
			choice := Choose(Candidates{Selected: c.candidates}, nil, cloud.Drain{}, current, 2)
			var got []netip.Addr
			for _, chosen := range choice.Backends {
				got = append(got, chosen.Addr)
			}
			assert.Equal(t, c.want, got)
			assert.Len(t, choice.LeftOut, c.leftOut)
			assert.Len(t, choice.Unverified, c.unverified)
		})
	}
}

func TestPortBackends(t *testing.T) {
	tcp, uncheckedTCP, udp, target := Port{Drains: true, Checked: true}, Port{Drains: true}, Port{}, Port{Checked: true}
	serving, leaving, off := Backend{}, Backend{State: cloud.Leaving}, Backend{PoweredOff: true}
	for name, c := range map[string]struct {
		port     Port
		moved    bool
		backends []Backend
		want     string
	}{
		"a leaving Node drains":                {tcp, false, []Backend{serving, leaving}, "[0:serving 1:leaving]"},
		"but not the last":                     {tcp, false, []Backend{leaving}, "[0:serving]"},
		"a health check finds a dead Node":     {tcp, false, []Backend{serving, off}, "[0:serving 1:serving]"},
		"without one it is drained":            {uncheckedTCP, false, []Backend{serving, off}, "[0:serving 1:leaving]"},
		"without states both are removed":      {udp, false, []Backend{serving, leaving, off}, "[0:serving]"},
		"leaving is better than dead":          {udp, false, []Backend{off, leaving}, "[1:serving]"},
		"a target that is off is removed":      {target, false, []Backend{serving, {PoweredOff: true, NotReady: true}}, "[0:serving]"},
		"but not once its Node is Ready":       {target, false, []Backend{leaving, off}, "[1:serving]"},
		"with no Node it keeps what it has":    {tcp, false, nil, "[0:serving]"},
		"but not at a nodePort that it lacks":  {tcp, true, nil, "[]"},
		"an address in doubt gets no traffic":  {tcp, false, []Backend{{Unsafe: true, Departing: true}, serving}, "[0:leaving 1:serving]"},
		"a departing Node is not added":        {tcp, false, []Backend{serving, {Departing: true}}, "[0:serving]"},
		"nor does it follow to a new nodePort": {tcp, true, []Backend{{Departing: true}, serving}, "[1:serving]"},
	} {
		t.Run(name, func(t *testing.T) {
			c.port.NodePort, c.port.Running, c.port.Existing = 30080, true, []balancer.Backend{{Addr: ip(0), NodePort: 30080}}
			if c.moved {
				c.port.NodePort++
			}
			for i := range c.backends {
				c.backends[i].Addr = ip(byte(i))
			}
			var got []string
			for _, b := range c.port.Backends(c.backends) {
				got = append(got, fmt.Sprint(b.Addr.As4()[3], ":", b.State))
			}
			assert.Equal(t, c.want, fmt.Sprint(got))
		})
	}
}
