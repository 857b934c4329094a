package spec

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/mooring-ccm/mooring/cloud/annotation"
	"github.com/mooring-ccm/mooring/internal/words"
)

// VariablePrefix starts each variable that gives a key its default.
const VariablePrefix = "HCLOUD_LOAD_BALANCERS_"

// variableOf returns the variable that gives a key its default, or "".
func variableOf(key string) string {
	switch key {
	case "ipv6-disabled":
		return VariablePrefix + "DISABLE_IPV6"
	case "location", "network-zone", "type", "algorithm-type", "uses-proxyprotocol",
		"use-private-ip", "disable-public-network", "private-subnet-ip-range", "disable-private-ingress",
		"health-check-interval", "health-check-timeout", "health-check-retries":
		return VariablePrefix + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
	}
	return ""
}

// Variables names every variable that gives a key its default.
func Variables() []string { return slices.Sorted(maps.Keys(VariableRules())) }

// unsetValues are those that give a key no default. To Hetzner's controller, a check's timing of zero is not set.
func unsetValues(key string) []string {
	if strings.HasPrefix(key, "health-check-") {
		return []string{"0", "0s"}
	}
	return nil
}

// VariableRule is what the chart knows of a variable.
type VariableRule struct {
	annotation.Rule
	Unset []string `json:"unset,omitempty"`
}

// VariableRules returns the rule of each variable that gives a key its default.
func VariableRules() map[string]VariableRule {
	rules := map[string]VariableRule{}
	for _, key := range newTable().Keys {
		if variable := variableOf(key.Name); variable != "" {
			rules[variable] = VariableRule{key.Kind.Rule(), unsetValues(key.Name)}
		}
	}
	return rules
}

// Parser reads Services, with the cluster's defaults.
type Parser struct {
	// Installed is false where the installation is not known, so that nothing is refused for what it may lack.
	Installed bool
	// InNetwork says that HCLOUD_NETWORK is set.
	InNetwork bool

	table    annotation.Table
	defaults map[string]any
}

// NewParser checks each default as it would an annotation, and returns every error together.
func NewParser(getenv func(string) string) (Parser, error) {
	parser := Parser{table: newTable(), defaults: map[string]any{}}
	var errs []error
	for _, key := range parser.table.Keys {
		variable := variableOf(key.Name)
		text := strings.TrimSpace(getenv(variable))
		if text == "" || slices.Contains(unsetValues(key.Name), text) {
			continue
		}
		if value, ok := key.Kind.Parse(text); ok {
			parser.defaults[key.Name] = value
		} else {
			errs = append(errs, errors.New(words.BadValue(variable, text, key.Kind.Allowed)))
		}
	}
	if parser.defaults["location"] != nil && parser.defaults["network-zone"] != nil {
		errs = append(errs, errors.New(variableOf("location")+" contradicts "+variableOf("network-zone")+": drop one"))
	}
	return parser, errors.Join(errs...)
}

// mayYield names each default but those that keep traffic off the Internet.
func (p Parser) mayYield() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.defaults)), func(name string) bool {
		return name == "disable-public-network" || name == "use-private-ip"
	})
}

// conflicts describes what would defeat a value of the Service's own, were it read without some defaults.
func (r reader) conflicts(without []string) (found []string) {
	r.skipped = without
	ip, subnet := value[netip.Addr](r, "private-ipv4"), value[netip.Prefix](r, "private-subnet-ip-range")
	if ip.IsValid() && subnet.IsValid() && !subnet.Contains(ip) {
		found = append(found, "the private address is outside the subnet")
	}
	if annotation.Get[bool](r.Values, "disable-public-network") && value[bool](r, "disable-private-ingress") {
		found = append(found, "the status would hide the only address")
	}
	if r.Sets("primary-ipv6") && value[bool](r, "ipv6-disabled") {
		found = append(found, "the status would hide the Primary IP")
	}
	return found
}
