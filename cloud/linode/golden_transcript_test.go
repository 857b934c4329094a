package linode_test

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

// names stands a name such as <nodebalancer-1> for each ID, address and key, which the simulator or chance chose.
type names struct {
	mu      sync.Mutex
	byValue map[string]string
	byName  map[string]string
	counts  map[string]int
}

// newNames names each object as soon as a write makes it.
func newNames(sim *linodetest.Server) *names {
	n := &names{byValue: map[string]string{}, byName: map[string]string{}, counts: map[string]int{}}
	n.add(sim.Owner().UID(), "user")
	sim.AfterWrite(func(linodetest.Request) {
		for _, balancer := range sim.NodeBalancers() {
			n.addBalancer(balancer)
		}
		for _, firewall := range sim.Firewalls() {
			name := n.addNumbered(firewall.ID, "firewall")
			for _, device := range firewall.Devices {
				n.add(device.ID, name+"/device")
			}
		}
	})
	return n
}

// add returns the value's name. An object that was made again gets a + after the name of the first.
func (n *names) add(value any, name string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	text := fmt.Sprint(value)
	if known, found := n.byValue[text]; found || text == "" {
		return known
	}
	for n.byName[name] != "" {
		name += "+"
	}
	n.byValue[text], n.byName[name] = name, text
	return name
}

func (n *names) addNumbered(id int, kind string) string {
	n.mu.Lock()
	if n.byValue[fmt.Sprint(id)] == "" {
		n.counts[kind]++
	}
	name := fmt.Sprint(kind, "-", n.counts[kind])
	n.mu.Unlock()
	return n.add(id, name)
}

func (n *names) addBalancer(balancer linodetest.NodeBalancer) {
	name := n.addNumbered(balancer.ID, "nodebalancer")
	n.add(balancer.IPv4, name+"/ipv4")
	n.add(balancer.IPv6, name+"/ipv6")
	n.add(balancer.Hostname, name+"/hostname")
	for _, config := range balancer.Configs {
		port := n.add(config.ID, fmt.Sprint(name, ":", config.Port))
		n.add(config.SSLFingerprint, config.SSLCommonName+"/fingerprint")
		for _, backend := range config.Backends {
			n.add(backend.ID, port+"/"+backend.Label)
		}
	}
}

func (n *names) addCertificate(pair testcert.Pair, name string) {
	inJSON := func(pem []byte) string { return strings.ReplaceAll(strings.TrimSpace(string(pem)), "\n", `\n`) }
	digest := sha256.Sum256(pair.Chain())
	n.add(inJSON(pair.Chain()), name+"/chain")
	n.add(inJSON(pair.Key), name+"/key")
	n.add(hex.EncodeToString(digest[:8]), name+"/digest")
}

var (
	// A value is a whole JSON string or, within other text, an IPv4 address or an ID.
	jsonString   = regexp.MustCompile(`"[^"]*"`)
	addressOrID  = regexp.MustCompile(`\b\d+(\.\d+){3}\b|\b\d{6}\b`)
	nameInText   = regexp.MustCompile(`<[^<>]+>`)
	momentInText = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)
)

// hide replaces each known value with its name.
func (n *names) hide(text string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	replace := func(match string) string {
		value := strings.Trim(match, `"`)
		if name, known := n.byValue[value]; known {
			return strings.Replace(match, value, "<"+name+">", 1)
		}
		return match
	}
	return addressOrID.ReplaceAllStringFunc(jsonString.ReplaceAllStringFunc(text, replace), replace)
}

// reveal undoes hide.
func (n *names) reveal(text string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return nameInText.ReplaceAllStringFunc(text, func(match string) string {
		if value, known := n.byName[strings.Trim(match, "<>")]; known {
			return value
		}
		return match
	})
}

// transcript lists the calls of each step in order, and then what the step changed of the stored state.
type transcript struct {
	sim   *linodetest.Server
	names *names
	lines []string
	// calls counts those that are in lines, and stored is the state after the last step.
	calls  int
	stored []string
}

func (t *transcript) String() string {
	text := strings.TrimSpace(strings.Join(t.lines, "\n")) + "\n"
	return momentInText.ReplaceAllString(t.names.hide(text), "<time>")
}

// note adds a line, after those for the calls that came before it.
func (t *transcript) note(format string, args ...any) {
	t.addCalls()
	t.lines = append(t.lines, fmt.Sprintf(format, args...))
}

func (t *transcript) addCalls() {
	for _, request := range t.sim.Requests(linodetest.Match{})[t.calls:] {
		t.lines = append(t.lines, describeCall(request))
		t.calls++
	}
}

func (t *transcript) begin(title string) { t.note("\n== %s", title) }

func (t *transcript) saved(record string) { t.note("save %s", sortedJSON(record)) }

func (t *transcript) result(s *service, result cloud.Result) {
	t.addCalls()
	for _, problem := range result.Problems {
		t.note("problem of %s: %s", s.Name, problem.Reason)
	}
	for _, warning := range result.Warnings {
		t.note("warning of %s: %s", s.Name, warning.Reason)
	}
}

func (t *transcript) state(services []*service) {
	now := describeAccount(t.sim)
	for _, s := range services {
		status, _ := json.Marshal(s.Status.LoadBalancer)
		now = append(now, fmt.Sprintf("record of %s %s", s.Name, sortedJSON(s.record)), fmt.Sprintf("status of %s %s", s.Name, status))
	}
	for _, line := range t.stored {
		if !slices.Contains(now, line) {
			t.note("- %s", line)
		}
	}
	for _, line := range now {
		if !slices.Contains(t.stored, line) {
			t.note("+ %s", line)
		}
	}
	t.stored = now
}

func describeCall(request linodetest.Request) string {
	words := []string{request.Method, request.Path}
	if request.Filter != "" {
		words = append(words, "filter", sortedJSON(request.Filter))
	}
	if request.Write && request.Body != "" {
		words = append(words, sortedJSON(request.Body))
	}
	if request.Status >= 300 {
		words = append(words, fmt.Sprint("-> ", request.Status))
	}
	return strings.Join(words, " ")
}

func describeAccount(sim *linodetest.Server) (lines []string) {
	for _, balancer := range sim.NodeBalancers() {
		lines = append(lines, fmt.Sprintf("%d label %s, tags %v, firewall %d", balancer.ID, balancer.Label, balancer.Tags, balancer.FirewallID))
		for _, config := range balancer.Configs {
			var backends []string
			for _, backend := range config.Backends {
				backends = append(backends, strings.TrimSpace(backend.Address+" "+backend.Mode))
			}
			lines = append(lines, fmt.Sprintf("%d %s to %s", config.ID, config.Protocol, strings.Join(backends, ", ")))
		}
	}
	for _, firewall := range sim.Firewalls() {
		lines = append(lines, fmt.Sprintf("%d label %s, tags %v", firewall.ID, firewall.Label, firewall.Tags))
	}
	return lines
}

// sortedJSON orders the keys, so that the order of a struct's fields does not matter.
func sortedJSON(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return text
	}
	if record, _ := value.(map[string]any); record["applied"] != nil {
		// It is made of IDs and addresses, which have names elsewhere.
		record["applied"] = "..."
	}
	sorted, _ := json.Marshal(value)
	return string(sorted)
}
