package examine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
)

const readOnly, readWrite = "read_only", "read_write"

// need is one use of a scope. An optional one is not missed when it is absent, nor spare when it is there.
type need struct {
	area, access, purpose string
	optional              bool
}

func needs(controllers []string, inVPC, usesFirewalls, restricted bool) []need {
	// Under an unrestricted user, a complete list can prove a deletion too.
	events := need{"events", readOnly, "prove that a Linode or a NodeBalancer was deleted", !restricted}
	byController := map[string][]need{
		"node":           {{"linodes", readOnly, "initialise Nodes", false}},
		"node-lifecycle": {{"linodes", readOnly, "see whether a Node's Linode exists", false}, events},
		"service": {
			{"nodebalancers", readWrite, "manage NodeBalancers", false},
			{"firewall", readWrite, "manage the firewalls that Services ask for", !usesFirewalls},
			{"linodes", readOnly, "check backends and guard nodePorts", true},
			{"ips", readWrite, "release reserved addresses", true},
			events,
		},
		"node-firewall": {
			{"firewall", readWrite, "attach the Nodes' firewall", false},
			{"linodes", readOnly, "read the Nodes' addresses and interfaces", false},
			{"nodebalancers", readOnly, "admit NodeBalancers to IPv6 backends, and see in a trial that they get in", true},
		},
		"route": {{"linodes", readWrite, "route pod ranges to Linodes", false}},
	}
	var all []need
	for _, controller := range controllers {
		all = append(all, byController[controller]...)
		if inVPC && controller != "service" && controller != "node-firewall" {
			all = append(all, need{"ips", readOnly, "list the VPC's addresses", false})
		}
	}
	return all
}

func checkScopes(scopes []string, needs []need) (problems, notes []cloud.Problem) {
	if len(scopes) == 0 || slices.Contains(scopes, "unknown") {
		return nil, nil
	}
	most, lacking := map[string]string{}, map[string]bool{}
	for _, n := range needs {
		// read_write sorts after read_only.
		most[n.area] = max(most[n.area], n.access)
		if scope := n.area + ":" + n.access; !n.optional && !api.Grants(scopes, n.area, n.access) && !lacking[scope] {
			lacking[scope] = true
			problems = append(problems, cloud.Problem{
				Reason: "TokenScopeMissing", Cause: fmt.Sprintf("The token lacks the scope %s, which is needed to %s", scope, n.purpose), Fix: "make a token that has it",
			})
		}
	}
	spare := slices.DeleteFunc(slices.Clone(scopes), func(scope string) bool {
		area, access, _ := strings.Cut(scope, ":")
		return most[area] == readWrite || most[area] == readOnly && access == readOnly
	})
	if len(spare) > 0 {
		var enough []string
		for _, area := range slices.Sorted(maps.Keys(most)) {
			enough = append(enough, area+":"+most[area])
		}
		notes = append(notes, cloud.Problem{
			Reason: "TokenScopeSpare", Cause: "The token has more scopes than the enabled controllers can use: " + strings.Join(spare, " "),
			Fix: "make a token with at most " + strings.Join(enough, " "),
		})
	}
	return problems, notes
}
