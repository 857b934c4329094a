package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	"github.com/mooring-ccm/mooring/e2e/internal/fleet"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// runUntimed holds a scenario of the benchmark to its targets for calls, less the phases that take minutes.
func runUntimed(t *testing.T, scenario fleet.Scenario) *fleet.Fleet {
	f := fleet.New(t, newEnv(t), scenario.Size)
	f.Untimed = true
	// No time-driven read may fall into a phase.
	f.Vars["LINODE_INSTANCE_CACHE_TTL"] = "3600"
	f.CCM = f.Start(append(scenario.Args, "--nodebalancer-resync-period=0", "--service-health-period=0",
		// Nor may the lease run out while the controller is frozen.
		"--leader-elect-lease-duration=2m", "--leader-elect-renew-deadline=1m")...)
	for _, phase := range scenario.Phases {
		if phase.Idle || phase.Long {
			continue
		}
		result := f.Run(phase)
		assert.Empty(t, phase.Misses(result), phase.Name)
		for operation, floor := range phase.Floor {
			// A burst of Nodes may be split.
			if floor > 1 && !strings.HasSuffix(operation, "rebuild") {
				assert.Equal(t, floor, result.ByOperation()[operation], "%s: %s", phase.Name, operation)
			}
		}
	}
	return f
}

// After a hand-over, the verification's reads are held until a new Service has its address.
func TestCallsStayNearTheFloor(t *testing.T) {
	scenario := fleet.Size{Nodes: 5, Services: 20}.Changes()
	f := runUntimed(t, scenario)
	burst := scenario.Phases[len(scenario.Phases)-2]
	assert.Empty(t, burst.Misses(f.Run(burst)), "%s again, with the IDs of the last 20 unread", burst.Name)
}

func TestCallsStayLowWhileDrainingAndBesideTrouble(t *testing.T) {
	t.Parallel()
	small := fleet.Size{Nodes: 5, Services: 10}
	for _, scenario := range []fleet.Scenario{small.Draining(), small.Trouble(), small.WrongID()} {
		t.Run(scenario.Name, func(t *testing.T) { runUntimed(t, scenario) })
	}
}

func TestUsersChangesGoAheadOfAChangeOfNodes(t *testing.T) {
	e := newEnv(t)
	first := e.AddWorker("first")
	e.Start("--concurrent-service-syncs=4")
	var services []*corev1.Service
	for i := range 6 {
		services = append(services, e.AddService(fmt.Sprint("web-", i)))
		e.WaitEvent(services[i], "EnsuredLoadBalancer")
	}
	held := e.Sim.Inject(linodetest.Match{Operation: "POST /nodebalancers/{id}/configs/{id}/nodes"}, linodetest.HoldBefore())
	second := e.AddWorker("second")
	e.Until("the change of Nodes has stalled", func() bool { return held.Hits() >= len(services) })

	late := e.AddService("late")
	e.WaitBackends(late, first.PrivateIPv4, second.PrivateIPv4)
	e.DeleteService(late)
	e.WaitServiceGone(late)
	assert.Equal(t, len(services), held.Hits())

	held.Remove()
	for _, service := range services {
		e.WaitBackends(service, first.PrivateIPv4, second.PrivateIPv4)
	}
}

func TestOneListServesEveryNodeThatIsWaiting(t *testing.T) {
	e := newEnv(t)
	e.Vars["LINODE_INSTANCE_CACHE_TTL"] = "3600"
	var workers []h.Worker
	for i := range 8 {
		workers = append(workers, e.Register(e.AddLinode(fmt.Sprint("worker-", i))))
	}
	e.Start("--controllers=node", "--concurrent-node-syncs=1")
	for _, worker := range workers {
		e.WaitInitialised(worker.Node)
	}
	assert.Less(t, e.Sim.Count(listLinodes), len(workers)/2, "a list may begin before every Node has been seen")

	// A list from before a Node's arrival would give it the Linode that had its name then.
	former := e.AddLinode("reused")
	e.WaitInitialised(e.Register(e.AddLinode("lists-it")).Node)
	e.Sim.DeleteLinode(former.ID)
	heir := e.Register(e.AddLinode("reused"))
	assert.Equal(t, heir.ProviderID(), e.WaitInitialised(heir.Node).Spec.ProviderID)
}

func TestEverythingConvergesUnderATightOrSharedLimit(t *testing.T) {
	e := newEnv(t)
	limits := linodetest.RateLimits{Window: time.Second, Paginated: 50, Other: 80}
	e.Sim.SetRateLimits(limits)
	ips := []string{e.AddWorker("first").PrivateIPv4}
	e.Start()
	var services []*corev1.Service
	for i := range 8 {
		services = append(services, e.AddService(fmt.Sprint("web-", i), h.Ports(80, 443)))
	}
	converge := func() {
		for _, service := range services {
			e.WaitBackends(service, ips...)
		}
	}
	join := func(name string) (throttled int) {
		e.Sim.ResetLog()
		ips = append(ips, e.AddWorker(name).PrivateIPv4)
		converge()
		return e.Sim.Count(linodetest.Match{Status: http.StatusTooManyRequests, Token: e.Sim.Token()})
	}
	converge()

	limits.Paginated, limits.Other = limits.Paginated/10, limits.Other/10
	e.Sim.SetRateLimits(limits)
	join("after-the-cut")
	assert.Zero(t, join("once-it-is-known"))

	// Another client of the same user takes half of each limit: ahead of each of our calls it sends one like it, with no body.
	// Ahead of the first write it takes all that is left, so that it is felt however slowly the calls come.
	other, url := e.Sim.Owner().AddToken(), e.Vars["LINODE_URL"]
	mimic := func(ours linodetest.Request) (admitted bool) {
		request, _ := http.NewRequestWithContext(e.Ctx, ours.Method, url+"/v4"+ours.Path, nil)
		request.Header.Set("Authorization", "Bearer "+other)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false
		}
		response.Body.Close()
		return response.StatusCode != http.StatusTooManyRequests
	}
	var drained atomic.Bool
	rival := e.Sim.Inject(linodetest.Match{Token: e.Sim.Token()}, linodetest.Before(func(ours linodetest.Request) {
		greedy := ours.Write && drained.CompareAndSwap(false, true)
		for admitted := mimic(ours); admitted && greedy; {
			admitted = mimic(ours)
		}
	}))
	assert.Positive(t, join("shared"), "the other client should have been felt")
	rival.Remove()
	assert.Zero(t, join("alone-again"))
	assert.Len(t, e.Sim.NodeBalancers(), len(services))
}
