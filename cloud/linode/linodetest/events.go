package linodetest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// entity names an object in events, firewall devices and reserved addresses.
type entity struct {
	ID    int    `json:"id"`
	Type  string `json:"type"`
	Label string `json:"label"`
	URL   string `json:"url"`
}

func newEntity(kind string, id int, label string) entity {
	collection := map[string]string{"linode": "linode/instances", "nodebalancer": "nodebalancers", "firewall": "networking/firewalls"}
	return entity{ID: id, Type: kind, Label: label, URL: fmt.Sprintf("/v4/%s/%d", collection[kind], id)}
}

type event struct {
	ID       int    `json:"id"`
	Action   string `json:"action"`
	Status   string `json:"status"`
	Created  string `json:"created"`
	Username string `json:"username"`
	Entity   entity `json:"entity"`
	Seen     bool   `json:"seen"`
	Read     bool   `json:"read"`
}

// AddEvent records an event and changes nothing else: AddEvent("linode_delete", "failed", id) is a delete that failed.
// The entity's type is the first word of the action.
func (a *Account) AddEvent(action, status string, entityID int) {
	defer a.server.lock()()
	kind, _, _ := strings.Cut(action, "_")
	a.record(a.owner, action, status, newEntity(kind, entityID, fmt.Sprint(kind, entityID)))
}

func (a *Account) record(user *User, action, status string, about entity) {
	a.events = append(a.events, event{
		ID: a.server.nextID(), Action: action, Status: status, Created: timestamp(), Username: user.name(), Entity: about,
	})
}

func listEvents(c *call) (any, error) {
	hideDeletes := c.user.restricted && c.server.quirks.HideDeleteEvents
	var newestFirst []*event
	for i, e := range slices.Backward(c.events) {
		if c.user.access(e.Entity.ID) != NoAccess && (!hideDeletes || !strings.HasSuffix(e.Action, "_delete")) {
			newestFirst = append(newestFirst, &c.events[i])
		}
	}
	return page(c, newestFirst, asIs, filterable[*event]{
		"id":          func(e *event) []string { return number(e.ID) },
		"action":      func(e *event) []string { return []string{e.Action} },
		"created":     func(e *event) []string { return []string{e.Created} },
		"seen":        func(e *event) []string { return []string{strconv.FormatBool(e.Seen)} },
		"read":        func(e *event) []string { return []string{strconv.FormatBool(e.Read)} },
		"entity.id":   func(e *event) []string { return number(e.Entity.ID) },
		"entity.type": func(e *event) []string { return []string{e.Entity.Type} },
	})
}
