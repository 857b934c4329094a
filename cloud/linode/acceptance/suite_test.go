package main

import (
	"context"
	"io"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// newSimulator has things of its own, with which every rule and question can be settled that a reply can settle.
func newSimulator(t *testing.T, switches ...string) *linodetest.Server {
	sim := linodetest.New()
	t.Cleanup(sim.Close)
	sim.SetDefaultFirewall(sim.MustDo("POST", firewalls, object{"label": "standard", "rules": closedRules()}).ID())
	sim.SetLKECluster(sim.MustDo("POST", nodeBalancers, object{"region": linodetest.Region}).ID(), 7)

	var quirks linodetest.Quirks
	for _, quirk := range switches {
		name, text, _ := strings.Cut(quirk, "=")
		switch field := reflect.ValueOf(&quirks).Elem().FieldByName(name); field.Kind() {
		case reflect.Bool:
			field.SetBool(true)
		case reflect.String:
			field.SetString(text)
		default:
			field.SetInt(int64(time.Hour))
		}
	}
	sim.SetQuirks(quirks)
	// Lists lag for one read, so that no test depends on time.
	lists := func(r linodetest.Request) bool { return strings.Contains(r.Query, "page_size") }
	sim.Inject(linodetest.Match{Where: lists}, linodetest.After(func(linodetest.Request) { sim.CatchUp() }))
	return sim
}

func (a *account) attempt(ctx context.Context, test func(*check)) acceptance.Outcome {
	return a.Attempt(ctx, func(c *acceptance.Check) { test(a.newCheck(c)) })
}

func everySwitch() (switches []string) {
	for _, q := range questions() {
		switches = append(switches, q.quirk)
	}
	for _, q := range manualQuestions() {
		if q.quirk != "" {
			switches = append(switches, q.quirk)
		}
	}
	return switches
}

func TestEveryRuleHoldsWhateverTheAnswers(t *testing.T) {
	dearest := slices.DeleteFunc(everySwitch(), func(quirk string) bool { return quirk == "NoEnterpriseType" })
	for name, switches := range map[string][]string{"off": nil, "on": everySwitch(), "dearest": dearest} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(simulated(newSimulator(t, switches...)), io.Discard)
			for _, r := range rules() {
				t.Run(r.claim, func(t *testing.T) {
					ended := a.attempt(t.Context(), r.test)
					assert.Empty(t, ended.Failure)
					assert.Equal(t, switches != nil && strings.Contains(r.claim, "private frontend"), ended.Lacking != "", ended.Lacking)
				})
			}
			for _, q := range questions() {
				assert.Empty(t, a.attempt(t.Context(), func(c *check) { q.probe(c) }).Failure, q.text)
			}
			require.NoError(t, a.CleanUp(t.Context()))
			if name == "dearest" {
				assert.Equal(t, a.allowance(), map[product]int{
					commonBalancers: a.billed[commonBalancers], premiumBalancers: a.billed[premiumBalancers], nanodes: a.billed[nanodes],
				}, "the cost that is announced is that of the dearest run")
			}
		})
	}
}

func TestEveryQuestionFollowsItsSwitch(t *testing.T) {
	for _, q := range questions() {
		t.Run(q.quirk, func(t *testing.T) {
			others := slices.DeleteFunc(everySwitch(), func(quirk string) bool { return quirk == q.quirk })
			for want, switches := range map[bool][]string{true: {q.quirk}, false: others} {
				var answer bool
				ended := newAccount(simulated(newSimulator(t, switches...)), io.Discard).attempt(t.Context(), func(c *check) { answer = q.probe(c) })
				require.Zero(t, ended)
				assert.Equal(t, want, answer)
			}
		})
	}
}

func TestEverySwitchHasAQuestionAndARowInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/linode-api.md")
	require.NoError(t, err)
	for _, field := range reflect.VisibleFields(reflect.TypeFor[linodetest.Quirks]()) {
		if !strings.HasSuffix(field.Name, "Limit") {
			assert.Contains(t, strings.Join(everySwitch(), " "), field.Name)
			assert.True(t, strings.Contains(string(page), "`"+field.Name+"`"), "the manual lacks %s", field.Name)
		}
	}
}

func TestARuleFailsWhereTheAPIDiffers(t *testing.T) {
	sim := newSimulator(t)
	// This API takes the backends of a new port.
	sim.Inject(linodetest.Match{Operation: "POST /nodebalancers/{id}/configs"}, linodetest.After(func(r linodetest.Request) {
		if balancers := sim.NodeBalancers(); strings.Contains(r.Body, `"nodes"`) {
			port := balancers[len(balancers)-1].Port(80)
			sim.MustDo("POST", r.Path+"/"+strconv.Itoa(port.ID)+"/rebuild", r.Body)
		}
	}))
	var out strings.Builder
	require.EqualError(t, newAccount(simulated(sim), &out).runSuite(t.Context()), "1 checks failed")
	assert.Regexp(t, `FAILED +A port that is added .*\n +the port has 2 backends`, out.String())
}

func TestACheckCannotWriteToOthersThingsOrSpendMoreThanWasAnnounced(t *testing.T) {
	sim := newSimulator(t)
	a := newAccount(simulated(sim), io.Discard)
	assert.Contains(t, a.attempt(t.Context(), func(c *check) { c.delete(pathOf(nodeBalancers, c.list(nodeBalancers, nil)[0])) }).Failure, "did not create")
	assert.Zero(t, sim.Count(linodetest.Match{Method: http.MethodDelete}))

	most := a.allowance()[nanodes]
	assert.Contains(t, a.attempt(t.Context(), func(c *check) {
		for range most + 1 {
			c.newWorker()
		}
	}).Failure, "that it announced")
	assert.Len(t, sim.Linodes(), most)
}

func TestTheCleanUpWaitsForACreateThatGotNoAnswer(t *testing.T) {
	sim := newSimulator(t)
	a := newAccount(simulated(sim), io.Discard)
	late := sim.InjectN(linodetest.Match{Operation: "POST /nodebalancers"}, linodetest.Late(linodetest.HTML(504)), 1)
	assert.Contains(t, a.attempt(t.Context(), func(c *check) { c.balancer(nil) }).Failure, "504")
	sim.InjectN(linodetest.Match{Operation: "GET /vpcs"}, linodetest.After(func(linodetest.Request) { late.Land() }), 1)
	require.NoError(t, a.CleanUp(t.Context()))
	assert.Equal(t, 1, sim.Count(linodetest.Match{Operation: "DELETE /nodebalancers/{id}"}))
	assert.Len(t, sim.NodeBalancers(), 1)

	a = newAccount(simulated(sim), io.Discard)
	a.Patience = 0
	sim.Inject(linodetest.Match{Method: http.MethodDelete}, linodetest.GatewayJSON(404))
	a.attempt(t.Context(), func(c *check) { c.balancer(nil) })
	assert.ErrorContains(t, a.CleanUp(t.Context()), "CLEAN="+a.Tag)
}
