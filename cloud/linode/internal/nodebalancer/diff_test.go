package nodebalancer

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/linode/linodego/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

var plainTCP = spec.Settings{Protocol: linodego.ProtocolTCP}.Effective()

func hostAt(host int) netip.Addr { return netip.AddrFrom4([4]byte{192, 168, 128, byte(host)}) }

func observing(hosts []int, ports ...int) observed {
	o := observed{Summary: api.Summary{ID: 1}}
	for _, number := range ports {
		p := port{PortKey: spec.PortKey{Number: number}, id: number, shown: plainTCP}
		for _, host := range hosts {
			p.members = append(p.members, memberFrom(api.Backend{
				ID: host, Address: fmt.Sprint(hostAt(host), ":", 30000+number), Weight: memberWeight, Mode: linodego.ModeAccept,
			}, p.PortKey))
		}
		o.ports = append(o.ports, p)
	}
	return o
}

func desiring(o observed, hosts []int, ports ...int) desired {
	d := desired{running: true, choice: choice{count: len(hosts)}}
	for _, host := range hosts {
		d.backends = append(d.backends, backend.Backend{Addr: hostAt(host)})
	}
	for _, number := range ports {
		d.ports = append(d.ports, desiredPort{Port: spec.Port{PortKey: spec.PortKey{Number: number}, NodePort: uint16(30000 + number), Settings: plainTCP}})
	}
	d.closing = slices.DeleteFunc(slices.Clone(o.ports), func(p port) bool { return slices.Contains(ports, p.Number) })
	return d
}

func kindsOf(changes []change) (kinds []kind) {
	for _, c := range changes {
		kinds = append(kinds, c.kind)
	}
	return kinds
}

func TestDiff(t *testing.T) {
	guarded := firewall.Plan{Guard: []firewall.Change{{Kind: firewall.Update}}, Unguard: []firewall.Change{{Kind: firewall.Detach}}}
	for name, tc := range map[string]struct {
		hosts, ports []int
		edit         func(*desired)
		want         []kind
	}{
		"nothing":                     {hosts: []int{1, 2}, ports: []int{80}},
		"one backend is one call":     {hosts: []int{1, 2, 3}, ports: []int{80}, want: []kind{editMembers}},
		"several are a rebuild":       {hosts: []int{2, 3}, ports: []int{80}, want: []kind{rebuildPort}},
		"a port is never emptied":     {ports: []int{80, 81}},
		"a setting":                   {[]int{1, 2}, []int{80}, func(d *desired) { d.ports[0].Settings.CheckAttempts = 9 }, []kind{updatePort}},
		"a frozen port keeps its own": {[]int{1, 2}, []int{80}, func(d *desired) { d.ports[0].Settings.CheckAttempts, d.ports[0].Frozen = 9, true }, nil},
		"closed opens nothing":        {[]int{1}, []int{80, 81}, func(d *desired) { d.closed = true }, []kind{editMembers}},
		"withheld writes nothing":     {[]int{1}, []int{81}, func(d *desired) { d.withheld = true }, nil},
		"guard, open, close, unguard": {[]int{1}, []int{81}, func(d *desired) { d.firewall = guarded }, []kind{changeFirewall, createPort, deletePort, changeFirewall}},
		"close before a swap": {
			[]int{1}, []int{81}, func(d *desired) { d.firewall = firewall.Plan{Guard: guarded.Guard, CloseFirst: true} }, []kind{deletePort, changeFirewall, createPort},
		},
		"the claim comes first": {
			[]int{1}, []int{80}, func(d *desired) {
				d.tags, d.firewall.Guard = []string{ownership.Tag("0a0a0a0a-0000-4000-8000-000000000001")}, guarded.Guard
			},
			[]kind{updateBalancer, changeFirewall, editMembers},
		},
		"another's backends stay guarded": {nil, []int{80}, func(d *desired) { d.running, d.firewall.Unguard = false, guarded.Unguard }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			o := observing([]int{1, 2}, 80)
			d := desiring(o, tc.hosts, tc.ports...)
			if tc.edit != nil {
				tc.edit(&d)
			}
			assert.Equal(t, tc.want, kindsOf(diff(o, d)))
		})
	}
}

func TestAnyDiffReachesItsGoalKeepsIDsAndWaitsForWhatFailed(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		before, after := some(random, 1, 2, 3, 4), some(random, 1, 2, 3, 4)
		o := observing(before, some(random, 80, 81, 82)...)
		d := desiring(o, after, some(random, 80, 81, 82)...)
		d.firewall = firewall.Plan{Guard: []firewall.Change{{Kind: firewall.Update}}, Unguard: []firewall.Change{{Kind: firewall.Detach}}, CloseFirst: seed%3 == 0}
		changes := diff(o, d)

		broken := pick(random, changes...)
		left := runnable(slices.Clone(changes), []failure{{change: broken, err: assert.AnError}}, true)
		count := func(of []change, kind kind) int {
			return len(slices.DeleteFunc(slices.Clone(of), func(c change) bool { return c.kind != kind }))
		}
		has := func(s stage) bool { return slices.ContainsFunc(left, func(c change) bool { return c.stage == s }) }
		require.True(t, !has(openNew) || has(guard), "seed %d opens a port without its guard", seed)
		require.True(t, !has(unguard) || count(left, deletePort) == len(d.closing), "seed %d unguards an old port", seed)
		if broken.stage == openNew {
			require.Equal(t, len(d.closing), count(left, deletePort), "seed %d keeps a port that leads to a former nodePort", seed)
		}
		left = runnable(slices.Clone(changes), []failure{{change: broken, err: assert.AnError}}, false)
		require.True(t, !has(closeOld) || count(left, createPort) == count(changes, createPort), "seed %d closes a former owner's port before it has opened", seed)

		for _, c := range changes {
			if c.kind == deletePort {
				o = o.without(c.port.PortKey)
			} else if c.kind != changeFirewall {
				for _, m := range c.members {
					host := int(m.address().Addr().As4()[3])
					require.Equal(t, c.kind != createPort && slices.Contains(before, host), m.id == host, "seed %d", seed)
				}
				o = o.with(port{PortKey: c.port.PortKey, shown: c.port.Settings, members: c.members})
			}
		}
		d.firewall, d.closing = firewall.Plan{}, nil
		require.Len(t, o.ports, len(d.ports))
		require.Empty(t, diff(o, d), "seed %d", seed)
	}
}
