package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

const (
	// A later change or deletion could hide a fault, so the outcome is checked after each round.
	soakRound    = 100
	soakServices = 6
	soakSecrets  = 2
	// The first Nodes never leave, since a port that would be emptied is left as it is.
	steadyNodes, mostNodes = 2, 8
)

// soak makes random changes. The seed fixes the steps, though not how they interleave with the controller's work.
type soak struct {
	*h.Env
	*rand.Rand
	t               *testing.T
	leader, standby *h.CCM
	// workers have a living Linode and a Node that nobody has deleted.
	workers []h.Worker
	made    int
	chains  map[string]testcert.Pair
}

// SOAK_SEED and SOAK_STEPS make the long run.
func TestSoak(t *testing.T) {
	setting := func(name, standard string) int {
		value, err := strconv.Atoi(cmp.Or(os.Getenv(name), standard))
		require.NoError(t, err, name)
		require.Positive(t, value, name)
		return value
	}
	seed, steps := setting("SOAK_SEED", "1"), setting("SOAK_STEPS", strconv.Itoa(soakRound))
	t.Logf("seed %d, %d steps", seed, steps)
	s := &soak{Env: newEnv(t), Rand: rand.New(rand.NewPCG(uint64(seed), 0)), t: t, chains: map[string]testcert.Pair{}}
	s.Sim.SetLatency(20 * time.Millisecond)
	s.Args = append(s.Args, "--node-deletion-budget=1000")
	for range steadyNodes {
		s.addNode()
	}
	for i := range soakSecrets {
		s.putSecret(i)
	}
	s.standby = s.Start()
	s.promote("")

	actions := slices.Concat(
		slices.Repeat([]func() string{s.changeService}, 8), slices.Repeat([]func() string{s.fault}, 4), slices.Repeat([]func() string{s.changeNode}, 3),
		[]func() string{s.deleteService, s.addNode, func() string { return s.putSecret(s.IntN(soakSecrets)) }},
	)
	for done := 0; done < steps; done += soakRound {
		s.round(actions, min(soakRound, steps-done))
	}
	for i := range soakServices {
		s.Must(ignoreNotFound(s.Kube.CoreV1().Services(metav1.NamespaceDefault).Delete(s.Ctx, fmt.Sprint("web-", i), metav1.DeleteOptions{})))
	}
	s.Eventually(s.check)
	require.Empty(t, s.Sim.NodeBalancers())
}

// round has one kill and one failover, each at a random step and so in the middle of the work that earlier ones began.
func (s *soak) round(actions []func() string, steps int) {
	var story []string
	defer func() {
		if s.t.Failed() {
			s.t.Logf("the last round: %q", story)
		}
	}()
	kill, failover := s.IntN(steps), s.IntN(steps)
	for step := range steps {
		story = append(story, pick(s, actions...)())
		time.Sleep(time.Duration(s.IntN(100)) * time.Millisecond)
		if step == kill {
			story = append(story, s.replaceLeader(true))
		}
		if step == failover {
			story = append(story, s.replaceLeader(false))
		}
	}
	s.Sim.ClearFaults()
	s.Eventually(s.check)
	s.t.Logf("converged after %d calls, of which %d were writes", s.Sim.Count(anyCall), s.Sim.Count(anyWrite))
	s.Sim.ResetLog()
}

func pick[T any](s *soak, from ...T) T { return from[s.IntN(len(from))] }

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (s *soak) holder() string {
	lease, err := s.Kube.CoordinationV1().Leases(metav1.NamespaceSystem).Get(s.Ctx, "cloud-controller-manager", metav1.GetOptions{})
	s.Must(ignoreNotFound(err))
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

func (s *soak) promote(former string) {
	s.Until("the standby leads", func() bool { return !slices.Contains([]string{"", former}, s.holder()) })
	s.leader, s.standby = s.standby, s.Start()
}

func (s *soak) replaceLeader(kill bool) string {
	former := s.holder()
	if kill {
		s.leader.Kill()
		// This only saves the wait for the lease to expire.
		s.Must(s.Kube.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(s.Ctx, "cloud-controller-manager", metav1.DeleteOptions{}))
	} else {
		require.Zero(s.t, s.leader.Stop())
	}
	s.promote(former)
	return fmt.Sprintf("new leader, by a kill: %t", kill)
}

func (s *soak) fault() string {
	calls := []linodetest.Match{
		anyCall, anyWrite, anyWrite, createCall, linodeCalls, {Method: http.MethodDelete}, {Path: "/networking/firewalls"},
	}
	effects := []linodetest.Effect{
		linodetest.LostReply(), linodetest.LostReply(), linodetest.Applied(linodetest.HTML(504)), linodetest.Applied(linodetest.GatewayJSON(503)),
		linodetest.Drop(), linodetest.APIError(500, "Please try again"), linodetest.APIError(401, "Invalid Token"), linodetest.Throttle(1),
		linodetest.HTML(404), linodetest.GatewayJSON(404), linodetest.HTML(200),
	}
	call, effect, times := s.IntN(len(calls)), s.IntN(len(effects)), 1+s.IntN(3)
	s.Sim.InjectN(calls[call], effects[effect], times)
	return fmt.Sprintf("fault %d on calls %d, %d times", effect, call, times)
}

func (s *soak) putSecret(i int) string {
	name := fmt.Sprint("tls-", i)
	s.chains[name] = testcert.New("example.com", 90)
	s.PutTLSSecret(metav1.NamespaceDefault, name, s.chains[name].Chain(), s.chains[name].Key)
	return "renew " + name
}

func (s *soak) addNode() string {
	if len(s.workers) == mostNodes {
		return s.changeNode()
	}
	s.made++
	worker := s.Register(s.AddLinode(fmt.Sprint("worker-", s.made)))
	s.workers = append(s.workers, worker)
	return "add " + worker.Label
}

func (s *soak) changeNode() string {
	i, change := s.IntN(len(s.workers)), pick(s, "silence", "power off", "revive", "exclude", "include", "delete", "destroy")
	worker := s.workers[i]
	if i < steadyNodes {
		change = pick(s, "silence", "revive")
	}
	switch change {
	case "silence":
		s.UpdateNodeStatus(worker.Node, h.NotReady)
	case "power off":
		// One that is off is never matched by its name.
		if s.Node(worker.Node).Spec.ProviderID != "" {
			s.SetStatus(worker.ID, "offline")
		}
		s.UpdateNodeStatus(worker.Node, h.NotReady)
	case "revive":
		s.SetStatus(worker.ID, "running")
		s.UpdateNodeStatus(worker.Node, h.Ready)
	case "exclude", "include":
		s.UpdateNode(worker.Node, h.NodeLabel(corev1.LabelNodeExcludeBalancers, strconv.FormatBool(change == "exclude")))
	case "delete", "destroy":
		s.workers = slices.Delete(s.workers, i, i+1)
		s.UpdateNodeStatus(worker.Node, h.NotReady)
		// A Node that was never matched is not the controller's to delete.
		if change == "delete" || s.Node(worker.Node).Spec.ProviderID == "" {
			s.DeleteNode(worker.Node)
		}
		if change == "destroy" {
			s.Sim.DeleteLinode(worker.ID)
		}
	}
	return change + " " + worker.Label
}

// changeService creates the Service if it is not there, perhaps under the name of one that has just gone.
func (s *soak) changeService() string {
	name, ports := fmt.Sprint("web-", s.IntN(soakServices)), pick(s, []int32{80}, []int32{443}, []int32{80, 443}, []int32{443, 8080, 9090})
	serviceType := pick(s, append(slices.Repeat([]corev1.ServiceType{corev1.ServiceTypeLoadBalancer}, 9), corev1.ServiceTypeNodePort)...)
	key := pick(s, "port-443", "firewall-acl", "throttle", "default-algorithm")
	value := pick(s, map[string][]string{
		"port-443":          {"", httpsPort("tls-0"), httpsPort("tls-1")},
		"firewall-acl":      {"", allowOnly(soakClients()[0]), allowOnly(soakClients()[1])},
		"throttle":          {"", "5", "20"},
		"default-algorithm": {"", "leastconn", "source"},
	}[key]...)

	services := s.Kube.CoreV1().Services(metav1.NamespaceDefault)
	s.Must(retry.OnError(wait.Backoff{Steps: 50}, func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }, func() error {
		service, err := services.Get(s.Ctx, name, metav1.GetOptions{})
		if ignoreNotFound(err) != nil {
			return err
		}
		service.Name, service.Spec.Type = name, serviceType
		h.Ports(ports...)(service)
		h.Annotated(key, value)(service)
		if err != nil {
			_, err = services.Create(s.Ctx, service, metav1.CreateOptions{})
		} else {
			_, err = services.Update(s.Ctx, service, metav1.UpdateOptions{})
		}
		return err
	}))
	return fmt.Sprintf("%s: %s %v %s=%s", name, serviceType, ports, key, value)
}

func (s *soak) deleteService() string {
	name := fmt.Sprint("web-", s.IntN(soakServices))
	s.Must(ignoreNotFound(s.Kube.CoreV1().Services(metav1.NamespaceDefault).Delete(s.Ctx, name, metav1.DeleteOptions{})))
	return "delete " + name
}
