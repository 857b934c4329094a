package ownership

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// ListLag is how long a list is given to show what the API has created.
	ListLag = 10 * time.Second
	// createLands is how long a create that got no answer is given to take effect.
	createLands = 90 * time.Second
)

// Record is what must outlive the process. It is stored as JSON in the Service's status,
// and every later release must read it: add fields, and never change one's meaning.
type Record struct {
	NodeBalancer int `json:"nodebalancer,omitempty"`
	// User is the UID of the user that last saw the NodeBalancer, or tried to create it.
	User string `json:"user,omitempty"`
	// Creating is when a create was last sent whose outcome is not known.
	Creating time.Time `json:"creating,omitzero"`
	// Sent is when the last create ended that was not refused. Unanswered counts those that may take effect later.
	Sent       time.Time `json:"sent,omitzero"`
	Unanswered int       `json:"unanswered,omitempty"`
	// Hidden is set when a create found its label taken by a NodeBalancer that the token does not see.
	Hidden bool `json:"hidden,omitempty"`
	// Gone is set once the NodeBalancer in the Service's status is proven deleted.
	Gone bool `json:"gone,omitempty"`
	// Deleting is the NodeBalancer for which a delete has been sent, and Releasing the address to give up once it is gone.
	Deleting  int    `json:"deleting,omitempty"`
	Releasing string `json:"releasing,omitempty"`
	// Adopted is set when the Service took traffic before this controller saw it.
	Adopted bool `json:"adopted,omitempty"`
	// Former are NodeBalancers that the Service has left for another, and that are still to be deleted or preserved.
	Former []int `json:"former,omitempty"`
	// Unclaimed are NodeBalancers that it has moved to and not tagged yet, which are not its own to delete.
	Unclaimed []int `json:"unclaimed,omitempty"`
	// Named is set once the NodeBalancer's tags name the Service.
	Named bool `json:"named,omitempty"`
	// TookOverFrom is the value of take-over-from that has been used.
	TookOverFrom types.UID `json:"tookOverFrom,omitempty"`
	// Firewall is set while a managed firewall may exist, and FirewallSent is when one was last created.
	Firewall     bool      `json:"firewall,omitempty"`
	FirewallSent time.Time `json:"firewallSent,omitzero"`
	// FirewallsInDoubt counts the firewalls that may exist or appear, from the first create that got no answer on.
	FirewallsInDoubt int `json:"firewallsInDoubt,omitempty"`
	// UserFirewall is the one attached for firewall-id. DefaultFirewall is the account's default, if another has replaced it.
	UserFirewall    int `json:"userFirewall,omitempty"`
	DefaultFirewall int `json:"defaultFirewall,omitempty"`
	// OwnAccess is set while the firewall is there by the Service's own wish. Otherwise DefaultAccess is the default that was last in force.
	OwnAccess     bool    `json:"ownAccess,omitempty"`
	DefaultAccess *Access `json:"defaultAccess,omitempty"`
	// OpenFirewall is the one that firewall-id names, if it admits everyone to every port of the Service.
	OpenFirewall int `json:"openFirewall,omitempty"`
	// Unserved lists the ports, as in 53/udp, that are closed because their restriction cannot be enforced.
	Unserved []string `json:"unserved,omitempty"`
	// OutcomeUnknown is when a write last got no answer, until the NodeBalancer has been read back.
	OutcomeUnknown time.Time `json:"outcomeUnknown,omitzero"`
	// LabelTakenBy is a NodeBalancer that has the Service's generated label and is another Service's now.
	LabelTakenBy int `json:"labelTakenBy,omitempty"`
	// Certificates is keyed by port.
	Certificates map[int]Upload  `json:"certificates,omitempty"`
	Attachments  *VPCAttachments `json:"links,omitempty"`
	// FrontendIgnored stops another try after the API answered a private frontend with a public one.
	FrontendIgnored bool `json:"frontendIgnored,omitempty"`
	// Shown is the first address that this controller last put in the Service's status.
	Shown string `json:"shown,omitempty"`
	// Selector is the last node-selector that could be read.
	Selector string `json:"selector,omitempty"`
	// Tags are those that were asked for, as opposed to set by hand. TagsRefused is the UID of a user that may not write them.
	Tags        []string `json:"tags,omitempty"`
	TagsRefused string   `json:"tagsRefused,omitempty"`
}

// Access is a firewall's ID, or else an access list, unless that is too long to store.
type Access struct {
	Firewall int            `json:"firewall,omitempty"`
	Deny     bool           `json:"deny,omitempty"`
	Ranges   []netip.Prefix `json:"ranges,omitempty"`
	TooLong  bool           `json:"tooLong,omitempty"`
}

// Upload is a chain that a port was given, and the fingerprint that the API then showed.
// No source settles how the API computes that, and it does not cover the intermediates.
type Upload struct {
	Digest      string `json:"digest"`
	Fingerprint string `json:"fingerprint,omitempty"`
}

// VPCAttachments is where a NodeBalancer is in VPCs. That is fixed at creation, so it is read once.
type VPCAttachments struct {
	// Of is the NodeBalancer that they were read from, if it was not the Service's yet.
	Of       int           `json:"of,omitempty"`
	Backend  VPCAttachment `json:"backend,omitzero"`
	Frontend VPCAttachment `json:"frontend,omitzero"`
}

// VPCAttachment is one side's subnet and ranges. The zero value is outside any VPC.
type VPCAttachment struct {
	Subnet int    `json:"subnet"`
	IPv4   string `json:"ipv4,omitempty"`
	IPv6   string `json:"ipv6,omitempty"`
}

func (r Record) String() string {
	text, _ := json.Marshal(r)
	return string(text)
}

// CreatePending reports whether a create that got no answer may still take effect.
func (r Record) CreatePending() bool { return r.Unanswered > 0 && time.Since(r.Sent) < createLands }

// FirewallPending reports whether a firewall's create that got no answer may still take effect.
func (r Record) FirewallPending() bool {
	return r.FirewallsInDoubt > 0 && time.Since(r.FirewallSent) < createLands
}

// Settle notes that this NodeBalancer is the Service's.
func (r *Record) Settle(id int) {
	r.NodeBalancer, r.Creating, r.Hidden, r.Gone = id, time.Time{}, false, false
	r.Unclaimed = slices.DeleteFunc(r.Unclaimed, func(other int) bool { return other == id })
	if r.Deleting == id {
		r.Deleting = 0
	}
}

// MoveTo forgets what was true only of the previous NodeBalancer. The ID is 0 for none.
func (r *Record) MoveTo(id int) {
	r.NodeBalancer, r.Certificates, r.Attachments, r.UserFirewall, r.DefaultFirewall, r.TagsRefused = id, nil, nil, 0, 0, ""
}

// Journal is a Record that can be stored ahead of a write whose reply may never come.
type Journal struct {
	Record
	stored string
	store  func(context.Context, string) error
}

// Open reads a stored record.
func Open(stored string, store func(context.Context, string) error) (journal *Journal, err error) {
	journal = &Journal{stored: stored, store: store}
	if stored != "" {
		err = json.Unmarshal([]byte(stored), &journal.Record)
	}
	return journal, err
}

// Save stores the record now, if it has changed.
func (j *Journal) Save(ctx context.Context) (err error) {
	if text := j.String(); text != j.stored {
		if err = j.store(ctx, text); err == nil {
			j.stored = text
		}
	}
	return err
}

// ResetFix is the way out where no proof can be had: the operator vouches for it.
func ResetFix(service *v1.Service) string {
	return fmt.Sprintf(`make the controller forget it with kubectl -n %s patch service %s --subresource=status --type=merge -p '{"status":null}'`,
		service.Namespace, service.Name)
}
