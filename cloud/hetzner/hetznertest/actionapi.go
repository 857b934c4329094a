package hetznertest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
)

func (a *action) render() object {
	shown := object{"id": a.ID, "command": a.Command, "status": a.Status, "progress": 100, "error": nil,
		"started": timestamp(a.Started), "finished": timestamp(a.Finished), "resources": a.Resources}
	switch a.Status {
	case ActionRunning:
		shown["progress"] = 0
	case ActionError:
		shown["error"] = object{"code": a.ErrorCode, "message": "the action failed"}
	}
	return shown
}

func (a *action) forgotten() bool {
	retention := a.project.sim.quirks.ActionRetention
	return retention > 0 && a.Status != ActionRunning && time.Since(a.Finished) >= retention
}

// concerns reports whether an action is about a kind of resource. The empty kind is any.
func (a *action) concerns(kind string) bool {
	return kind == "" || slices.ContainsFunc(a.Resources, func(r Resource) bool { return r.Type == kind })
}

func (p *Project) findAction(id int64) (*action, bool) {
	i, found := slices.BinarySearchFunc(p.actions, id, func(a *action, id int64) int { return cmp.Compare(a.ID, id) })
	if !found || p.actions[i].forgotten() {
		return nil, false
	}
	return p.actions[i], true
}

func getAction(kind string) handler {
	return func(c *call) (any, error) {
		a, found := c.findAction(c.id())
		if !found || !a.concerns(kind) {
			return nil, notFound("action")
		}
		return object{"action": a.render()}, nil
	}
}

// getActions reads many actions by ID. It has no pages, and leaves out those that it does not find.
func getActions(c *call) (any, error) {
	if !c.query().Has("id") {
		return nil, refusal(http.StatusGone, "deprecated_api_endpoint", "listing all actions was removed")
	}
	shown := []object{}
	for _, text := range c.query()["id"] {
		id, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, invalid("id", "must be a number")
		}
		if a, found := c.findAction(id); found {
			shown = append(shown, a.render())
		}
	}
	return object{"actions": shown}, nil
}

func listActionsOfKind(kind string) handler {
	return func(c *call) (any, error) {
		return c.listActions(func(a *action) bool {
			hidden := c.sim.quirks.HideDeleteActions && !c.holds(a.on)
			return a.concerns(kind) && !hidden
		})
	}
}

func listActionsOfResource(kind string) handler {
	return func(c *call) (any, error) {
		r := Resource{kind, c.id()}
		if !c.holds(r) {
			return nil, notFound(kind)
		}
		return c.listActions(func(a *action) bool { return slices.Contains(a.Resources, r) })
	}
}

func (c *call) listActions(selects func(*action) bool) (any, error) {
	actions := slices.DeleteFunc(slices.Clone(c.actions), func(a *action) bool { return a.forgotten() || !selects(a) })
	actions = filter(c, "id", actions, func(a *action) string { return strconv.FormatInt(a.ID, 10) })
	actions = filter(c, "status", actions, func(a *action) string { return a.Status })
	err := order(c, actions, map[string]func(a, b *action) int{
		"id":       func(a, b *action) int { return cmp.Compare(a.ID, b.ID) },
		"command":  func(a, b *action) int { return cmp.Compare(a.Command, b.Command) },
		"status":   func(a, b *action) int { return cmp.Compare(a.Status, b.Status) },
		"started":  func(a, b *action) int { return a.Started.Compare(b.Started) },
		"finished": func(a, b *action) int { return a.Finished.Compare(b.Finished) },
	})
	if err != nil {
		return nil, err
	}
	return page(c, "actions", actions, (*action).render)
}
