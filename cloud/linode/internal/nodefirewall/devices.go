package nodefirewall

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/internal/readiness"
)

const (
	// A Linode's interfaces change only while it is powered off, so they are read again when its Node
	// has been NotReady, and after this long in case the reboot was too quick for that.
	interfacesMaxAge = 6 * time.Hour
	readers          = 8
)

// device is what a firewall attaches to: a Linode with legacy interfaces, or one Linode interface.
type device = linodego.FirewallDeviceCreateOptions

// boot changes when a Node has been NotReady or has registered again.
type boot struct {
	node  types.UID
	ready int64
}

func bootOf(node *v1.Node) boot {
	return boot{node.UID, readiness.Condition(node).LastTransitionTime.Unix()}
}

// devicesOf returns everything of a Linode that takes a firewall. VLAN interfaces take none.
func (m *Manager) devicesOf(ctx context.Context, of member) ([]device, error) {
	if of.err != nil {
		return nil, of.err
	}
	if !of.linode.HasLinodeInterfaces {
		return []device{{ID: of.id, Type: linodego.FirewallDeviceLinode}}, nil
	}
	devices, err := m.interfaces.Use(bootOf(of.node), func() *cloudapi.Shared[[]device] {
		return cloudapi.NewShared(m.client.Token, func(ctx context.Context) (devices []device, err error) {
			interfaces, err := m.client.LinodeInterfaces(ctx, of.id)
			for _, item := range interfaces {
				if item.Public != nil || item.VPC != nil {
					devices = append(devices, device{ID: item.ID, Type: linodego.FirewallDeviceLinodeInterface})
				}
			}
			return devices, err
		})
	}).Get(ctx, interfacesMaxAge)
	if err != nil {
		return nil, cloudapi.Explain(err, "The interfaces of Linode %d cannot be read", of.id)
	}
	return devices, nil
}

// linodeOf returns the ID of the Linode that an attached entity is or belongs to, or 0.
func linodeOf(entity linodego.FirewallDeviceEntity) int {
	if entity.ParentEntity != nil {
		entity = *entity.ParentEntity
	}
	if entity.Type != linodego.FirewallDeviceLinode {
		return 0
	}
	return entity.ID
}

func attachedLinodes(firewall *linodego.Firewall) (ids []int) {
	for _, entity := range firewall.Entities {
		if id := linodeOf(entity); id != 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

func isEnabled(firewall *linodego.Firewall) bool { return firewall.Status == linodego.FirewallEnabled }

// byDevice maps each device to its firewall. Where it has disabled ones beside an enabled one, that counts.
func byDevice(firewalls ...linodego.Firewall) map[device]*linodego.Firewall {
	index := map[device]*linodego.Firewall{}
	for _, firewall := range firewalls {
		for _, entity := range firewall.Entities {
			d := device{ID: entity.ID, Type: entity.Type}
			if !isDeleted(firewall) && (index[d] == nil || isEnabled(&firewall)) {
				index[d] = &firewall
			}
		}
	}
	return index
}

// attachments says how each Node stands. The account's other firewalls are listed only if a device lacks this one.
func (m *Manager) attachments(ctx context.Context, firewall *linodego.Firewall, members []member) map[string]cloud.NodeAttachment {
	own, linodes := byDevice(*firewall), attachedLinodes(firewall)
	others := sync.OnceValues(func() (map[device]*linodego.Firewall, error) {
		all, err := m.client.Firewalls(ctx, nil)
		return byDevice(allBut(all, firewall.ID)...), err
	})
	var mu sync.Mutex
	nodes := map[string]cloud.NodeAttachment{}
	workqueue.ParallelizeUntil(ctx, readers, len(members), func(i int) {
		of := members[i]
		attachment := cloud.NodeAttachment{Attached: slices.Contains(linodes, of.id)}
		devices, err := m.devicesOf(ctx, of)
		var free []slot
		for _, d := range devices {
			if own[d] != nil {
				attachment.Attached = true
				continue
			}
			var index map[device]*linodego.Firewall
			if index, err = others(); err != nil {
				break
			}
			if other := index[d]; other != nil && !isGuard(*other) {
				attachment.Problems = append(attachment.Problems, conflict(of, d, other))
			} else {
				free = append(free, slot{member: of, device: d, other: other})
			}
		}
		if err != nil {
			attachment.Problems = []cloud.Problem{cloudapi.Explain(err, "The firewall of Node %s is unknown", of.node.Name)}
			attachment.Unknown = of.linode == nil || of.err == nil
		} else if len(free) > 0 {
			attachment.Attach = func(ctx context.Context) error { return m.attach(ctx, firewall.ID, free) }
		}
		mu.Lock()
		defer mu.Unlock()
		nodes[of.node.Name] = attachment
	})
	return nodes
}

func allBut(firewalls []linodego.Firewall, id int) []linodego.Firewall {
	return slices.DeleteFunc(slices.Clone(firewalls), func(other linodego.Firewall) bool { return other.ID == id })
}

// slot is one device of a member, which takes one enabled firewall.
type slot struct {
	member member
	device device
	// other is the firewall that it has besides the one in question, if any.
	other *linodego.Firewall
}

func describe(d device, linode int) string {
	if d.Type == linodego.FirewallDeviceLinode {
		return fmt.Sprintf("Linode %d", linode)
	}
	return fmt.Sprintf("Interface %d of Linode %d", d.ID, linode)
}

func conflict(of member, d device, other *linodego.Firewall) cloud.Problem {
	return cloud.Problem{
		Reason: "NodeFirewallConflict",
		Cause:  fmt.Sprintf("%s has firewall %d (%s), which is never replaced", describe(d, of.id), other.ID, other.Label),
		Fix:    "detach that firewall so that the Nodes' one is attached, or check that it admits the other Nodes and the NodeBalancers",
	}
}

// attach puts the Nodes' firewall on devices that have none, or only a guard.
func (m *Manager) attach(ctx context.Context, firewall int, slots []slot) error {
	for _, s := range slots {
		if err := m.replaceGuard(ctx, firewall, s); err != nil {
			return cloudapi.Explain(err, "%s cannot be attached to firewall %d", describe(s.device, s.member.id), firewall)
		}
	}
	return nil
}

// replaceGuard swaps the two in one call where it can, which takes a Linode without Linode interfaces and a token
// with linodes:read_write. Elsewhere the device is open between two calls.
func (m *Manager) replaceGuard(ctx context.Context, firewall int, s slot) error {
	if s.other == nil {
		return m.client.AddFirewallDevice(ctx, firewall, s.device)
	}
	if s.device.Type == linodego.FirewallDeviceLinode {
		if err := m.client.ReplaceLinodeFirewall(ctx, firewall, s.device.ID); !cloudapi.Is(err, cloudapi.ScopeMissing) {
			return err
		}
	}
	if err := m.checkMigrationEnded(ctx, firewall); err != nil {
		return err
	}
	if err := m.detach(ctx, s.other.ID, s.is); err != nil {
		return err
	}
	err := m.client.AddFirewallDevice(ctx, firewall, s.device)
	if err != nil {
		m.migrating.Store(blamesMigration(err))
		// If this fails too, the guard's next sync tries again and reports it.
		_ = m.client.AddFirewallDevice(ctx, s.other.ID, s.device)
	}
	return err
}

// checkMigrationEnded keeps each retry of a swap from opening a device again. It asks with an update that changes nothing.
func (m *Manager) checkMigrationEnded(ctx context.Context, firewall int) error {
	if !m.migrating.Load() {
		return nil
	}
	if err := m.client.UpdateFirewall(ctx, firewall, linodego.FirewallUpdateOptions{}); blamesMigration(err) {
		return err
	}
	m.migrating.Store(false)
	return nil
}

// blamesMigration reports whether a firewall takes no change for now, since one of its Linodes is in a live migration.
func blamesMigration(err error) bool { return cloudapi.Says(err, "migrat") }

func (s slot) is(entity linodego.FirewallDeviceEntity) bool {
	return s.device == device{ID: entity.ID, Type: entity.Type}
}

// detach takes a firewall off the chosen entities. It succeeds if that is so already.
func (m *Manager) detach(ctx context.Context, firewall int, chosen func(linodego.FirewallDeviceEntity) bool) error {
	devices, err := m.client.FirewallDevices(ctx, firewall)
	if err != nil {
		return cloudapi.Deleted(err)
	}
	for _, d := range devices {
		if !chosen(d.Entity) {
			continue
		}
		if err := cloudapi.Deleted(m.client.DetachFirewall(ctx, firewall, d.ID)); err != nil {
			return err
		}
	}
	return nil
}

// Detach implements cloud.NodeFirewall.
func (m *Manager) Detach(ctx context.Context, id string, node *v1.Node) error {
	linode, err := instance.IDOf(node)
	if err != nil {
		return err
	}
	firewall, err := strconv.Atoi(id)
	if err != nil {
		return fmt.Errorf("%q is not the ID of a firewall", id)
	}
	err = m.detach(ctx, firewall, func(entity linodego.FirewallDeviceEntity) bool { return linodeOf(entity) == linode })
	if err != nil {
		return cloudapi.Explain(err, "Firewall %d cannot be detached from Linode %d", firewall, linode)
	}
	return nil
}
