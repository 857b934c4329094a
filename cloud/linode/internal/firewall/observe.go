package firewall

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/linode/linodego/v2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/compat"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/notes"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
)

// Firewall is an observed firewall.
type Firewall struct {
	linodego.Firewall
	// generated is set when a controller made it for one NodeBalancer alone.
	generated bool
}

// State is what has been read of a Service's firewalls. The zero value knows nothing.
type State struct {
	// Attached is the NodeBalancer's firewall, and Spare a managed one that guards nothing.
	Attached, Spare *Firewall
	// Default is the ID of the account's default firewall.
	Default                              int
	attachedRead, spareRead, defaultRead bool
	// named is the ID in firewall-id as last checked, and namedFirewall is nil if the token does not show it.
	named         int
	namedFirewall *Firewall
	// namedIsManaged is set if that firewall is managed for something else.
	namedIsManaged bool
	// labelTaken is set when the Service's first firewall guards a NodeBalancer that it has left.
	labelTaken bool
}

// Named returns the firewall that firewall-id names, or nil if it has not been seen.
func (s State) Named(id int) *Firewall {
	switch {
	case s.Attached != nil && s.Attached.ID == id:
		return s.Attached
	case s.named == id:
		return s.namedFirewall
	}
	return nil
}

// NamesManaged reports whether firewall-id names one that is managed for something else, and is not attached already.
func (s State) NamesManaged(id int) bool {
	return id == s.named && s.namedIsManaged && (s.Attached == nil || s.Attached.ID != id)
}

// Access is what a Service asks for: the user's firewall by ID, a managed one with an ACL, or neither.
type Access struct {
	Owner  types.UID
	Prefix string
	// LabelTakenBy is the record's.
	LabelTakenBy int
	ID           int
	ACL          *ACL
	Tags         []string
}

// Manages reports whether the firewall may be edited and deleted. One that firewall-id names, or named, never may,
// unless it was this Service's managed one before, as around a rollback, and rules are wanted again.
func (a Access) Manages(f *Firewall, r notes.Notes) bool {
	return f != nil && f.generated && f.ID != a.ID && (f.ID != r.UserFirewall || a.ACL != nil && a.tagged(f))
}

// ours reports whether the firewall is attached because the Service asked for it.
func (a Access) ours(f *Firewall, r notes.Notes) bool {
	return a.Manages(f, r) || f != nil && f.ID == r.UserFirewall
}

func (a Access) tagged(f *Firewall) bool { return ownership.Owns(a.Owner, f.Tags) }

// Owned returns the attached firewall if it is managed for this Service and has its tag, or else nil.
func (a Access) Owned(s State, r notes.Notes) *Firewall {
	if a.Manages(s.Attached, r) && a.tagged(s.Attached) {
		return s.Attached
	}
	return nil
}

// Admissions says whom the NodeBalancer's firewall admits once it is as asked.
func (a Access) Admissions(s State, r notes.Notes) func(access.Port) Admission {
	switch {
	case a.ID != 0:
		return s.Named(a.ID).Admissions()
	case a.ACL == nil && !a.ours(s.Attached, r):
		return s.Attached.Admissions() // A person's stays.
	}
	listed := sync.OnceValue(func() Admission { return Admission{Clients: a.ACL.Clients(), Open: !a.ACL.Restricts()} })
	return func(access.Port) Admission { return listed() }
}

func (a Access) label() string {
	return Label(ownership.LabelBeside(a.Prefix, a.Owner, a.LabelTakenBy))
}

// Keeper reads and writes one Service's firewalls.
type Keeper struct {
	Access
	Client *api.Client
	// List, as of ListedSince, may stand in for a read of the attached firewall, unless that is zero.
	List        *cloudapi.Shared[Listing]
	ListedSince time.Time
}

// IsDeleted reports whether a listed firewall is gone.
func IsDeleted(raw linodego.Firewall) bool { return raw.Status == linodego.FirewallDeleted }

// Observe reads what a diff needs and the state lacks. The NodeBalancer's ID is 0 for none, and it is inherited if it may come
// with another Service's firewall. A Service that has never had to do with a firewall costs no call, and needs no scope for one.
func (k Keeper) Observe(ctx context.Context, s State, balancer int, inherited bool, r notes.Notes) (_ State, err error) {
	asks := k.ACL != nil || k.ID != 0
	if balancer != 0 && !s.attachedRead && (asks || r.Firewall || r.UserFirewall != 0 || inherited) {
		if s.Attached, err = k.Attached(ctx, balancer); err != nil {
			return s, err
		}
		s.attachedRead = true
	}
	if ours := k.ours(s.Attached, r); s.Attached != nil && !s.defaultRead && (asks && !ours && s.Attached.ID != k.ID || !asks && ours && r.DefaultFirewall != 0) {
		// Where the API does not offer defaults, or not to this token, the attached firewall is taken for a person's.
		if s.Default, err = k.Client.DefaultFirewall(ctx); err != nil && !cloudapi.Is(err, cloudapi.NotFound, cloudapi.Forbidden, cloudapi.ScopeMissing) {
			return s, cloudapi.Explain(err, "The account's default firewall cannot be read")
		}
		s.defaultRead = true
	}
	if k.ID != 0 && s.named != k.ID && (s.Attached == nil || s.Attached.ID != k.ID) {
		if s.namedFirewall, s.namedIsManaged, err = k.readNamed(ctx, balancer); err != nil {
			return s, cloudapi.Explain(err, "Firewall %d cannot be read", k.ID)
		}
		s.named = k.ID
	}
	if k.ACL == nil || !r.Firewall || s.spareRead || k.Manages(s.Attached, r) {
		return s, nil
	}
	idle, busy, err := k.own(ctx, nil, balancer)
	if i := slices.IndexFunc(idle, func(f *Firewall) bool { return k.Manages(f, r) }); i >= 0 {
		s.Spare = idle[i]
	}
	s.spareRead, s.labelTaken = err == nil, slices.ContainsFunc(slices.Concat(idle, busy), func(f *Firewall) bool { return f.Label == k.label() })
	return s, err
}

// readNamed returns the firewall that firewall-id names, or nil if the token does not show it.
func (k Keeper) readNamed(ctx context.Context, balancer int) (_ *Firewall, managedForAnother bool, err error) {
	named, err := k.Client.FirewallByID(ctx, k.ID)
	if cloudapi.Is(err, cloudapi.NotFound, cloudapi.Forbidden, cloudapi.ScopeMissing) {
		// One that the token may not read cannot be attached either, or is not managed by it.
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	managedForAnother, err = k.managedForAnother(ctx, *named, balancer)
	return &Firewall{Firewall: *named}, managedForAnother, err
}

// managedForAnother reports whether a firewall is managed for the Nodes or for another NodeBalancer, even a preserved one.
func (k Keeper) managedForAnother(ctx context.Context, named linodego.Firewall, balancer int) (bool, error) {
	switch {
	case ownership.Owns(k.Owner, named.Tags):
		return false, nil
	case len(ownership.Owners(named.Tags)) > 0, slices.ContainsFunc(named.Tags, func(tag string) bool { return strings.HasPrefix(strings.ToLower(tag), ownership.NodesPrefix) }):
		return true, nil
	case named.Label == k.label() || !compat.IsGeneratedFirewall(named.Label, named.Rules):
		return false, nil
	}
	_, others, err := k.devices(ctx, k.ID, balancer)
	return others > 0, err
}

// Attached returns the firewall of a NodeBalancer, or nil.
func (k Keeper) Attached(ctx context.Context, balancer int) (_ *Firewall, err error) {
	var attached []linodego.Firewall
	if !k.ListedSince.IsZero() {
		if listing, _ := k.List.Since(ctx, k.ListedSince); listing.byBalancer[balancer] != nil {
			attached = []linodego.Firewall{*listing.byBalancer[balancer]}
		}
	}
	if len(attached) == 0 {
		if attached, err = k.Client.AttachedFirewalls(ctx, balancer); err != nil {
			return nil, cloudapi.Explain(err, "The firewall of NodeBalancer %d cannot be read", balancer)
		}
	}
	if attached = slices.DeleteFunc(attached, IsDeleted); len(attached) == 0 {
		return nil, nil
	}
	// A disabled firewall may stay attached beside the one that filters.
	filtering := slices.IndexFunc(attached, func(raw linodego.Firewall) bool { return raw.Status == linodego.FirewallEnabled })
	f := &Firewall{Firewall: attached[max(filtering, 0)]}
	f.generated = k.tagged(f) || f.Label == k.label()
	if !f.generated && f.ID != k.ID && (len(ownership.Owners(f.Tags)) > 0 || compat.IsGeneratedFirewall(f.Label, f.Rules)) {
		_, others, err := k.devices(ctx, f.ID, balancer)
		if f.generated = others == 0; err != nil {
			return nil, cloudapi.Explain(err, "The devices of firewall %d cannot be read", f.ID)
		}
	}
	return f, nil
}

// devices returns the ID of the device that attaches a firewall to one of the NodeBalancers, or 0, and counts its other devices.
func (k Keeper) devices(ctx context.Context, id int, balancers ...int) (own, others int, err error) {
	devices, err := k.Client.FirewallDevices(ctx, id)
	for _, device := range devices {
		if device.Entity.Type == linodego.FirewallDeviceNodeBalancer && slices.Contains(balancers, device.Entity.ID) {
			own = device.ID
		} else {
			others++
		}
	}
	return own, others, err
}

// own adds to the known firewalls those that were made or adopted for this Service, and sorts them by whether they guard anything but the NodeBalancers.
func (k Keeper) own(ctx context.Context, known []*Firewall, balancers ...int) (idle, busy []*Firewall, err error) {
	for _, filter := range []api.Filter{{"label": k.label()}, {"tags": ownership.Tag(k.Owner)}} {
		listed, err := k.Client.Firewalls(ctx, filter)
		if err != nil {
			return nil, nil, cloudapi.Explain(err, "The Service's firewalls cannot be listed")
		}
		for _, raw := range slices.DeleteFunc(listed, IsDeleted) {
			if f := (&Firewall{raw, true}); (k.tagged(f) || f.Label == k.label()) && !slices.ContainsFunc(known, func(seen *Firewall) bool { return seen.ID == f.ID }) {
				known = append(known, f)
			}
		}
	}
	for _, f := range known {
		switch _, others, err := k.devices(ctx, f.ID, balancers...); {
		case cloudapi.Is(err, cloudapi.NotFound):
			// A list can still show what was just deleted.
		case err != nil:
			return nil, nil, cloudapi.Explain(err, "The devices of firewall %d cannot be read", f.ID)
		case others == 0:
			idle = append(idle, f)
		default:
			busy = append(busy, f)
		}
	}
	return idle, busy, nil
}
