package hetznertest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The kinds of resource, as actions and replies name them.
const (
	kindServer      = "server"
	kindBalancer    = "load_balancer"
	kindNetwork     = "network"
	kindCertificate = "certificate"
	kindPrimaryIP   = "primary_ip"
)

// resource is a pointer to something that a project holds.
type resource[T any] interface {
	common() common
	clone() T
	render(*Project) object
}

// common points to the fields that every resource has.
type common struct {
	id      int64
	name    *string
	labels  *map[string]string
	created time.Time
}

// with returns the common fields as JSON, together with the others.
func (r common) with(others object) object {
	shown := map[string]string{}
	maps.Copy(shown, *r.labels)
	maps.Copy(others, object{"id": r.id, "name": *r.name, "labels": shown, "created": timestamp(r.created)})
	return others
}

// table holds a project's resources of one kind.
type table[T resource[T]] struct {
	kind  string
	items map[int64]T
}

func newTable[T resource[T]](kind string) table[T] { return table[T]{kind: kind, items: map[int64]T{}} }

func (t table[T]) put(item T) { t.items[item.common().id] = item }

func (t table[T]) has(id int64) bool {
	_, found := t.items[id]
	return found
}

func (t table[T]) find(id int64) (T, error) {
	if !t.has(id) {
		return t.items[id], notFound(t.kind)
	}
	return t.items[id], nil
}

// all is in order of ID.
func (t table[T]) all() []T {
	return each(slices.Sorted(maps.Keys(t.items)), func(id int64) T { return t.items[id] })
}

func (t table[T]) where(selects func(T) bool) []T {
	return slices.DeleteFunc(t.all(), func(item T) bool { return !selects(item) })
}

func (t table[T]) idsWhere(selects func(T) bool) []int64 {
	return each(t.where(selects), func(item T) int64 { return item.common().id })
}

// check judges the name and labels of a new or changed resource.
func (t table[T]) check(item T) error {
	r := item.common()
	err := cmp.Or(
		within("name", utf8.RuneCountInString(*r.name), 1, 128),
		require(strings.TrimSpace(*r.name) == *r.name, "name", "must not begin or end with a space"),
		checkLabels(*r.labels),
	)
	if err != nil {
		return err
	}
	for id, other := range t.items {
		if id != r.id && *other.common().name == *r.name {
			return notUnique("name")
		}
	}
	return nil
}

func checkLabels(set map[string]string) error {
	for key, value := range set {
		malformed := len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(value)) > 0
		if malformed || strings.HasPrefix(key, "hetzner.cloud/") {
			return invalid("labels", "has a key or a value that is not allowed")
		}
	}
	return nil
}

func parseSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	// Kubernetes also compares numbers, which this API does not.
	return selector, require(err == nil && !strings.ContainsAny(text, "<>"), "label_selector", "cannot be parsed")
}

func (t table[T]) get(c *call) (any, error) {
	item, err := t.find(c.id())
	if err != nil {
		return nil, err
	}
	return object{t.kind: item.render(c.Project)}, nil
}

// list answers with those of items that the query's name and label selector choose.
func (t table[T]) list(c *call, items []T) (any, error) {
	selector, err := parseSelector(c.query().Get("label_selector"))
	if err != nil {
		return nil, err
	}
	items = filter(c, "name", items, func(item T) string { return *item.common().name })
	items = slices.DeleteFunc(items, func(item T) bool { return !selector.Matches(labels.Set(*item.common().labels)) })
	err = order(c, items, map[string]func(a, b T) int{
		"id":      func(a, b T) int { return cmp.Compare(a.common().id, b.common().id) },
		"name":    func(a, b T) int { return cmp.Compare(*a.common().name, *b.common().name) },
		"created": func(a, b T) int { return a.common().created.Compare(b.common().created) },
	})
	if err != nil {
		return nil, err
	}
	return page(c, t.kind+"s", items, func(item T) object { return item.render(c.Project) })
}

// writable returns the resource in the path, unless an action holds it.
func (t table[T]) writable(c *call) (T, error) {
	item, err := t.find(c.id())
	if err != nil {
		return item, err
	}
	return item, c.checkIdle(Resource{t.kind, c.id()})
}

// update renames a resource and replaces its labels. If there is an also, it makes the changes that only its kind has.
func (t table[T]) update(c *call, also func(T) error) (any, error) {
	item, err := t.writable(c)
	var body struct {
		Name   *string
		Labels *map[string]string
	}
	if err = cmp.Or(err, c.decode(&body)); err != nil {
		return nil, err
	}
	item = item.clone()
	if body.Name != nil {
		*item.common().name = *body.Name
	}
	if body.Labels != nil {
		*item.common().labels = *body.Labels
	}
	if also != nil {
		err = also(item)
	}
	if err = cmp.Or(err, t.check(item)); err != nil {
		return nil, err
	}
	t.put(item)
	return t.get(c)
}

// act starts an action that makes a change to the resource in the path. The change is tried on a copy first, so it
// may stop half-way, and it must alter nothing else.
func (t table[T]) act(c *call, command string, change func(T) error, networks ...int64) (any, error) {
	id := c.id()
	item, err := t.writable(c)
	if err = cmp.Or(err, c.checkNetworksIdle(networks)); err != nil {
		return nil, err
	}
	if err := change(item.clone()); err != nil {
		return nil, err
	}
	started := c.start(task{command: command, on: Resource{t.kind, id}, networks: networks, change: func() error {
		item, err := t.find(id)
		if err != nil {
			return err
		}
		item = item.clone()
		if err := change(item); err != nil {
			return err
		}
		t.put(item)
		return nil
	}})
	return object{"action": started}, nil
}

// protect is the action change_protection.
func (t table[T]) protect(c *call, set func(item T, protected bool) error) (any, error) {
	var body struct{ Delete *bool }
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return t.act(c, "change_protection", func(item T) error {
		if body.Delete == nil {
			return nil
		}
		return set(item, *body.Delete)
	})
}

// copies returns every resource, for a test.
func copies[V any, T interface {
	*V
	resource[T]
}](p *Project, t table[T]) []V {
	defer p.sim.lock()()
	return each(t.all(), func(item T) V { return *item.clone() })
}

// copyOf returns one resource, for a test.
func copyOf[V any, T interface {
	*V
	resource[T]
}](p *Project, t table[T], id int64) (value V, found bool) {
	defer p.sim.lock()()
	if !t.has(id) {
		return value, false
	}
	return *t.items[id].clone(), true
}
