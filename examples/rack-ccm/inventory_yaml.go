package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/mooring-ccm/mooring/cloud/boundedyaml"
)

const (
	largestInventory = 1 << 20
	// mostFaults is how many of an inventory's faults one message names.
	mostFaults = 5
)

// parseInventory takes each value as it was written, so that the zone 010 is not 8. Each fault names its line.
func parseInventory(text []byte) (inventory, error) {
	root, err := boundedyaml.Limits{Written: largestInventory, Aliased: largestInventory}.Tree(bytes.NewReader(text))
	if err != nil {
		return inventory{}, explainSyntax(err)
	}
	if root == nil {
		return inventory{}, errors.New("it is empty")
	}
	var (
		r    inventoryReader
		read inventory
	)
	top := r.fields(root, "the file", "pool", "proxy", "machines")
	read.Pool = r.pool(top["pool"])
	read.Proxy = r.address(top["proxy"], "proxy")
	read.Machines = r.machines(top["machines"], read.Pool)
	if err := r.err(); err != nil {
		return inventory{}, err
	}
	return read, nil
}

func explainSyntax(err error) error {
	if detail, isSyntax := strings.CutPrefix(err.Error(), "yaml: "); isSyntax {
		return fmt.Errorf("it is not YAML in UTF-8, with plain spaces and no tabs (%s)", detail)
	}
	return err
}

// inventoryReader goes on after a fault, so that one message names several.
type inventoryReader struct{ faults []string }

func (r *inventoryReader) refuse(at *yaml.Node, format string, args ...any) {
	r.faults = append(r.faults, fmt.Sprintf("line %d: ", at.Line)+fmt.Sprintf(format, args...))
}

func (r *inventoryReader) err() error {
	switch more := len(r.faults) - mostFaults; {
	case len(r.faults) == 0:
		return nil
	case more > 0:
		return fmt.Errorf("%s; and %d more", strings.Join(r.faults[:mostFaults], "; "), more)
	}
	return errors.New(strings.Join(r.faults, "; "))
}

func (r *inventoryReader) pool(node *yaml.Node) (pool []netip.Prefix) {
	for _, item := range items(node) {
		text := r.text(item, "each entry of pool")
		prefix, err := netip.ParsePrefix(text)
		if address, isAddress := parseAddress(text); isAddress {
			prefix, err = address.Prefix(address.BitLen())
		}
		switch {
		case text == "":
		case err != nil || !isUnicast(prefix.Masked().Addr()):
			r.refuse(item, "pool has %.60q (allowed: a list of ranges such as 192.0.2.16/28, and single addresses)", text)
		default:
			pool = append(pool, prefix.Masked())
		}
	}
	return pool
}

func (r *inventoryReader) machines(node *yaml.Node, pool []netip.Prefix) map[string]machine {
	machines, holders, inPool := map[string]machine{}, map[netip.Addr]string{}, map[netip.Prefix]bool{}
	for _, prefix := range pool {
		inPool[prefix] = true
	}
	for _, e := range r.entries(node, "machines") {
		m := r.machine(e)
		machines[e.name] = m
		if m.State == "retired" || !m.Address.IsValid() {
			continue // A retired machine's address may be used again.
		}
		if holder, taken := holders[m.Address]; taken {
			r.refuse(e.key, "machines %.60q and %.60q both have the address %s", holder, e.name, m.Address)
		}
		holders[m.Address] = e.name
		if prefix, found := rangeHolding(inPool, m.Address); found {
			r.refuse(e.key, "machine %.60q has the address %s, which Services may get from the pool's %s", e.name, m.Address, prefix)
		}
	}
	return machines
}

// rangeHolding tries each length of prefix, so that its cost does not grow with the ranges.
func rangeHolding(ranges map[netip.Prefix]bool, address netip.Addr) (netip.Prefix, bool) {
	for bits := range address.BitLen() + 1 {
		if prefix := netip.PrefixFrom(address, bits).Masked(); ranges[prefix] {
			return prefix, true
		}
	}
	return netip.Prefix{}, false
}

func (r *inventoryReader) machine(e entry) machine {
	subject, faults := fmt.Sprintf("machine %.60q", e.name), len(r.faults)
	fields := r.fields(e.value, subject, "address", "zone", "state")
	m := machine{
		Address: r.address(fields["address"], "the address of "+subject),
		Zone:    r.text(fields["zone"], "the zone of "+subject),
		State:   fold(r.text(fields["state"], "the state of "+subject)),
	}
	if !m.Address.IsValid() && len(r.faults) == faults {
		r.refuse(e.key, "%s has no address", subject)
	}
	if len(validation.IsValidLabelValue(m.Zone)) > 0 {
		r.refuse(fields["zone"], "the zone of %s is %.60q (allowed: a label value, such as rack-1)", subject, m.Zone)
	}
	if !slices.Contains([]string{"", "stopped", "retired"}, m.State) {
		r.refuse(fields["state"], "the state of %s is %.60q (allowed: stopped, retired, or no state)", subject, m.State)
	}
	return m
}

func (r *inventoryReader) address(node *yaml.Node, subject string) netip.Addr {
	text := r.text(node, subject)
	address, isAddress := parseAddress(text)
	if text != "" && !isAddress {
		r.refuse(node, "%s is %.60q (allowed: one IP address such as 192.0.2.7, with no mask or leading zeros)", subject, text)
		return netip.Addr{}
	}
	return address
}

func parseAddress(text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(text)
	return address.Unmap(), err == nil && address.Zone() == "" && isUnicast(address.Unmap())
}

func isUnicast(address netip.Addr) bool {
	return !address.IsUnspecified() && !address.IsMulticast() && !address.Is4In6()
}

// text returns a single value as it was written, or "" if there is none.
func (r *inventoryReader) text(node *yaml.Node, subject string) string {
	value := resolve(node)
	if value == nil {
		return ""
	}
	if value.Kind != yaml.ScalarNode {
		r.refuse(node, "%s must be a single value", subject)
	}
	return strings.TrimSpace(value.Value)
}

// fields returns the values of a mapping that may have only the known keys.
func (r *inventoryReader) fields(node *yaml.Node, subject string, known ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	for _, e := range r.entries(node, subject) {
		if !slices.Contains(known, e.name) {
			r.refuse(e.key, "%s has the key %.60q (allowed: %s)", subject, e.name, strings.Join(known, ", "))
		}
		fields[e.name] = e.value
	}
	return fields
}

// entry is one key of a mapping. Its name is folded.
type entry struct {
	name       string
	key, value *yaml.Node
}

// entries lists a mapping's own keys, and then those that YAML's merge key (<<) adds.
func (r *inventoryReader) entries(node *yaml.Node, subject string) []entry {
	mapping := resolve(node)
	if mapping == nil {
		return nil
	}
	if mapping.Kind != yaml.MappingNode {
		r.refuse(node, `%s must have the form "key: value"`, subject)
		return nil
	}
	var own, merged []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		if key.ShortTag() == "!!merge" {
			for _, source := range items(value) {
				merged = append(merged, r.entries(source, subject)...)
			}
			continue
		}
		name := keyName(key)
		if name == "" {
			r.refuse(key, "%s has a key that is not a name", subject)
		} else if line, twice := lines[name]; twice {
			r.refuse(key, "%s has %.60q on line %d already", subject, name, line)
		}
		lines[name] = key.Line
		own = append(own, entry{name, key, value})
	}
	for _, e := range merged {
		if _, overridden := lines[e.name]; !overridden {
			lines[e.name] = e.key.Line
			own = append(own, e)
		}
	}
	return own
}

func keyName(key *yaml.Node) string {
	if key.Kind == yaml.AliasNode {
		key = key.Alias
	}
	return fold(key.Value)
}

// items takes a single value for a list of one.
func items(node *yaml.Node) []*yaml.Node {
	switch value := resolve(node); {
	case value == nil:
		return nil
	case value.Kind == yaml.SequenceNode:
		return value.Content
	}
	return []*yaml.Node{node}
}

// resolve follows an alias, and returns nil for a value that is absent or null.
func resolve(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node == nil || node.ShortTag() == "!!null" {
		return nil
	}
	return node
}

// fold spells a name as a kubelet does.
func fold(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
