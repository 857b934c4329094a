package main

import (
	"context"
	"io"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

func newSimulator(t *testing.T, switches ...string) *hetznertest.Simulator {
	sim := hetznertest.New()
	t.Cleanup(sim.Close)
	var quirks hetznertest.Quirks
	for _, name := range switches {
		switch field := reflect.ValueOf(&quirks).Elem().FieldByName(name); {
		case name == "SetLoadBalancerType":
			sim.SetLoadBalancerType("lb21", func(size *hetznertest.LoadBalancerType) { size.MaxTargets = 50 })
		case field.Kind() == reflect.Bool:
			field.SetBool(true)
		default:
			field.SetInt(int64(time.Hour))
		}
	}
	sim.SetQuirks(quirks)
	return sim
}

func (p *project) attempt(ctx context.Context, test func(*check)) acceptance.Outcome {
	return p.Attempt(ctx, func(c *acceptance.Check) { test(&check{p, c}) })
}

func switchesOf(questions []question) (switches []string) {
	for _, q := range questions {
		switches = append(switches, q.quirk)
	}
	return switches
}

func holdings(sim *hetznertest.Simulator) []any {
	return []any{sim.LoadBalancers(), sim.Servers(), sim.PrimaryIPs(), sim.Certificates(), sim.Networks()}
}

func TestEveryRuleHoldsWhateverTheAnswers(t *testing.T) {
	for name, switches := range map[string][]string{"off": nil, "on": switchesOf(questions())} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sim := newSimulator(t, switches...)
			before := holdings(sim)
			var out strings.Builder
			p := newProject(simulated(sim), &out)
			require.NoError(t, p.runSuite(t.Context()), out.String())
			assert.Equal(t, len(rules()), strings.Count(out.String(), "\n  holds "), out.String())
			assert.Equal(t, before, holdings(sim))
			if switches == nil {
				for collection, most := range allowance() {
					assert.Equal(t, most, p.billed[collection], "the dearest run creates what is announced: %s", collection)
				}
			}
		})
	}
}

func TestEveryQuestionFollowsItsSwitch(t *testing.T) {
	for _, q := range questions() {
		t.Run(q.quirk, func(t *testing.T) {
			t.Parallel()
			others := slices.DeleteFunc(switchesOf(questions()), func(quirk string) bool { return quirk == q.quirk })
			for want, switches := range map[bool][]string{true: {q.quirk}, false: others} {
				var answer bool
				p := newProject(simulated(newSimulator(t, switches...)), io.Discard)
				ended := p.attempt(t.Context(), func(c *check) { answer = q.probe(c) })
				if slices.Contains(switchesOf(questionsByHand()), q.quirk) {
					assert.Contains(t, ended.Lacking, "One run cannot tell")
					continue
				}
				require.Zero(t, ended)
				assert.Equal(t, want, answer)
			}
		})
	}
}

func TestEverySwitchHasAQuestionAndARowInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/hetzner-api.md")
	require.NoError(t, err)
	for _, field := range reflect.VisibleFields(reflect.TypeFor[hetznertest.Quirks]()) {
		if !strings.HasSuffix(field.Name, "Limit") {
			assert.Contains(t, switchesOf(questions()), field.Name)
			assert.True(t, strings.Contains(string(page), "`"+field.Name+"`"), "the manual lacks %s", field.Name)
		}
	}
}

func TestARuleFailsWhereTheAPIDiffers(t *testing.T) {
	t.Parallel()
	sim := newSimulator(t)
	// This API takes any address as a target.
	sim.Robot.AddServer(hetznertest.RobotServer{IPv4: "203.0.113.1"})
	var out strings.Builder
	require.EqualError(t, newProject(simulated(sim), &out).runSuite(t.Context()), "1 checks failed")
	assert.Regexp(t, `FAILED +An IP target must be .*\n +POST .*add_target answered 201, and not a refusal`, out.String())
}

func TestACheckCannotWriteToOthersThingsOrSpendMoreThanWasAnnounced(t *testing.T) {
	sim := newSimulator(t)
	sim.AddNetwork(hetznertest.Network{})
	p := newProject(simulated(sim), io.Discard)
	assert.Contains(t, p.attempt(t.Context(), func(c *check) {
		c.try(http.MethodDelete, networks+"/"+c.list(networks)[0].Text("id"), nil)
	}).Failure, "did not create")
	assert.Len(t, sim.Networks(), 1)

	most := allowance()[servers]
	assert.Contains(t, p.attempt(t.Context(), func(c *check) {
		for range most + 1 {
			c.newServer(nil)
		}
	}).Failure, "that it announced")
	assert.Len(t, sim.Servers(), most)
}

func TestTheCleanUpRemovesWhatIsProtectedOrGotNoAnswer(t *testing.T) {
	sim := newSimulator(t)
	p := newProject(simulated(sim), io.Discard)
	require.Zero(t, p.attempt(t.Context(), func(c *check) {
		c.act(c.balancer(nil), "change_protection", object{"delete": true})
	}))
	assert.Empty(t, sim.LoadBalancers())

	late := sim.InjectN(simulator.Match{Operation: "POST " + balancers}, simulator.Late(simulator.HTML(504)), 1)
	assert.Contains(t, p.attempt(t.Context(), func(c *check) { c.balancer(nil) }).Failure, "504")
	sim.InjectN(simulator.Match{Operation: "GET " + networks}, simulator.After(func(simulator.Request) { late.Land() }), 1)
	sim.FailActions("delete_load_balancer", "server_error", 1)
	require.NoError(t, p.CleanUp(t.Context()))
	assert.True(t, sim.Requests(simulator.Match{Operation: "POST " + balancers})[1].Applied)
	assert.Empty(t, sim.LoadBalancers())
}

func TestAWrongRobotPasswordIsSentOnce(t *testing.T) {
	sim := newSimulator(t)
	at := simulated(sim)
	at.robotPassword = "wrong"
	p := newProject(at, io.Discard)
	for _, r := range robotRules() {
		assert.Contains(t, p.attempt(t.Context(), r.test).Failure, "UNAUTHORIZED")
	}
	assert.Equal(t, 1, sim.Robot.Count(simulator.Match{}))
}
