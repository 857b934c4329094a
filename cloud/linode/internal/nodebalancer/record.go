package nodebalancer

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// record is what must outlive the process. It is stored as JSON in the Service's status,
// and every later release must read it: add fields, and never change one's meaning.
type record struct {
	NodeBalancer int `json:"nodebalancer,omitempty"`
	// User is the UID of the user that last saw the NodeBalancer, or tried to create it.
	User string `json:"user,omitempty"`
	// Creating is when a create was last sent whose outcome is not known.
	Creating time.Time `json:"creating,omitzero"`
	// Hidden is set when a create found its label taken by a NodeBalancer that the token does not see.
	Hidden bool `json:"hidden,omitempty"`
	// Gone is set once the NodeBalancer in the Service's status is proven deleted.
	Gone bool `json:"gone,omitempty"`
	// Deleting is the NodeBalancer for which a delete has been sent.
	Deleting int `json:"deleting,omitempty"`
	// Adopted is set when the Service took traffic before this controller saw it.
	Adopted bool `json:"adopted,omitempty"`
	// Former are NodeBalancers that the Service has left for another, and that are still to be deleted or preserved.
	Former []int `json:"former,omitempty"`
	// TookOverFrom is the value of take-over-from that has been used.
	TookOverFrom types.UID `json:"tookOverFrom,omitempty"`
	// Firewall is set while a managed firewall may exist. UserFirewall is the one attached for firewall-id.
	Firewall     bool `json:"firewall,omitempty"`
	UserFirewall int  `json:"userFirewall,omitempty"`
	// Certificates is keyed by port.
	Certificates map[int]upload `json:"certificates,omitempty"`
	Links        *links         `json:"links,omitempty"`
	// FrontendIgnored stops another try after the API answered a private frontend with a public one.
	FrontendIgnored bool `json:"frontendIgnored,omitempty"`
	// Shown is the first address that this controller last put in the Service's status.
	Shown string `json:"shown,omitempty"`
	// Selector is the last node-selector that could be read.
	Selector string `json:"selector,omitempty"`
	// Tags are those that were asked for, as opposed to set by hand.
	Tags []string `json:"tags,omitempty"`
}

func parseRecord(text string) (r record, err error) {
	if text != "" {
		err = json.Unmarshal([]byte(text), &r)
	}
	return r, err
}

func (r record) String() string {
	text, _ := json.Marshal(r)
	return string(text)
}

// settle notes that this NodeBalancer is the Service's.
func (r *record) settle(id int) {
	r.NodeBalancer, r.Creating, r.Hidden, r.Gone = id, time.Time{}, false, false
	if r.Deleting == id {
		r.Deleting = 0
	}
}

// moveTo forgets what was true only of the previous NodeBalancer. The ID is 0 for none.
func (r *record) moveTo(id int) {
	r.NodeBalancer, r.Certificates, r.Links, r.UserFirewall = id, nil, nil, 0
}

// save stores the record now, ahead of a write whose reply may never come.
func (p *pass) save(ctx context.Context) error {
	text := p.record.String()
	if !p.writes || text == p.saved {
		return nil
	}
	if err := p.request.Save(ctx, text); err != nil {
		return err
	}
	p.saved = text
	return nil
}

// resetFix is the way out where no proof can be had: the operator vouches for it.
func resetFix(service *v1.Service) string {
	return fmt.Sprintf(`make the controller forget it with kubectl -n %s patch service %s --subresource=status --type=merge -p '{"status":null}'`,
		service.Namespace, service.Name)
}
