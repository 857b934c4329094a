package e2e

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"crypto/rsa"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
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
	// The very first stays Ready and schedulable, without which no Node would be drained.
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
	// key is that of every certificate where the API takes only RSA, and otherwise nil.
	key *rsa.PrivateKey
	// names are those of the Services. One that is being deleted makes way for another.
	names           [soakServices]string
	defaultFirewall int
	late            []*linodetest.Fault
	// subnet is 0 outside a VPC.
	subnet int
	// spares are the NodeBalancers that were made by hand.
	spares    []int
	exposure  *exposure
	nodePorts *nodePortWatch
}

// SOAK_SEED and SOAK_STEPS make the long run.
func TestSoak(t *testing.T) {
	setting := func(name, standard string) int {
		value, err := strconv.Atoi(cmp.Or(os.Getenv(name), standard))
		require.NoError(t, err, name)
		require.Positive(t, value, name)
		return value
	}
	// The lists of this seed do not lag, which would make the short run wait. It has a VPC and UDP ports.
	seed, steps := setting("SOAK_SEED", "11"), setting("SOAK_STEPS", strconv.Itoa(soakRound))
	t.Logf("seed %d, %d steps", seed, steps)
	s := &soak{Env: newEnv(t), Rand: rand.New(rand.NewPCG(uint64(seed), 0)), t: t, chains: map[string]testcert.Pair{}}
	s.Sim.SetLatency(20 * time.Millisecond)
	s.drawQuirks()
	s.drawVPC()
	s.exposure = watchExposure(t, s.Sim)
	s.failOnReloads()
	for i := range s.names {
		s.names[i] = fmt.Sprint("web-", i)
	}
	s.Args = append(s.Args, "--node-deletion-budget=1000", "--backend-drain-period=1s", "--service-health-period=1s")
	for range steadyNodes {
		s.addNode()
	}
	s.nodePorts = watchNodePorts(t, s.Sim, s.workers[0].ID, s.workers[1].ID)
	for i := range soakSecrets {
		s.putSecret(i)
	}
	s.standby = s.Start()
	s.promote("")

	actions := slices.Concat(
		slices.Repeat([]func() string{s.changeService}, 8), slices.Repeat([]func() string{s.fault}, 4), slices.Repeat([]func() string{s.changeNode}, 4),
		[]func() string{s.deleteService, s.moveService, s.delayCreate, s.addNode, func() string { return s.putSecret(s.IntN(soakSecrets)) }},
	)
	for done := 0; done < steps && !t.Failed(); done += soakRound {
		s.round(actions, min(soakRound, steps-done))
	}
	for _, name := range s.names {
		s.deleteNamed(name)
	}
	s.converge()
	if steps > soakRound {
		// Only the long run has the time to see out the Services that wait for a create.
		require.NoError(t, wait.PollUntilContextTimeout(s.Ctx, time.Second, 3*time.Minute, true, func(context.Context) (bool, error) {
			return !slices.ContainsFunc(s.services(), func(service corev1.Service) bool { return service.DeletionTimestamp != nil }), nil
		}), "a Service is never released")
		s.converge()
	}
}

// converge waits until all is as it should be. That can take the 90 s in which a create that got no answer may take effect.
func (s *soak) converge() {
	var last error
	err := wait.PollUntilContextTimeout(s.Ctx, 100*time.Millisecond, 150*time.Second, true, func(context.Context) (bool, error) {
		last = s.check()
		return last == nil, nil
	})
	require.NoError(s.t, err, "%v", last)
	s.nodePorts.caughtUp()
}

func (s *soak) drawVPC() {
	if pick(s, false, true) {
		s.subnet = addClusterVPC(s.Env, "10.0.0.0/16", "")[0].ID
		s.Args = append(s.Args, "--vpc-names=prod")
		s.t.Log("the cluster is in a VPC")
	}
}

// drawQuirks answers each open question about the API by chance.
func (s *soak) drawQuirks() {
	quirks := linodetest.Quirks{ListLag: pick(s, 0, 500*time.Millisecond), OnlyVPCField: pick(s, "", "vpcs", "backend_vpcs")}
	for _, field := range reflect.ValueOf(&quirks).Elem().Fields() {
		if field.Kind() == reflect.Bool {
			field.SetBool(pick(s, false, true))
		}
	}
	if quirks.RSAKeysOnly {
		var err error
		s.key, err = rsa.GenerateKey(cryptorand.Reader, 2048)
		s.Must(err)
	}
	if pick(s, false, true) {
		s.defaultFirewall = s.Sim.MustDo("POST", "/networking/firewalls", `{"label": "default", "rules": {"inbound_policy": "ACCEPT", "outbound_policy": "ACCEPT"}}`).ID()
		s.Sim.SetDefaultFirewall(s.defaultFirewall)
	}
	s.Sim.SetQuirks(quirks)
	s.t.Logf("default firewall %d, quirks %+v", s.defaultFirewall, quirks)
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
	s.landCreates()
	s.converge()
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
		// This only saves the wait for the lease to expire, in which the lists would have caught up.
		s.Sim.CatchUp()
		expire := []byte(`{"spec": {"leaseDurationSeconds": 1}}`)
		_, err := s.Kube.CoordinationV1().Leases(metav1.NamespaceSystem).
			Patch(s.Ctx, "cloud-controller-manager", types.MergePatchType, expire, metav1.PatchOptions{})
		s.Must(err)
	} else {
		require.Zero(s.t, s.leader.Stop())
	}
	s.promote(former)
	return fmt.Sprintf("new leader at %s, by a kill: %t", time.Now().Format(time.TimeOnly), kill)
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

// delayCreate lands the creates that were delayed before, and answers the next with a 504.
func (s *soak) delayCreate() string {
	s.landCreates()
	s.late = append(s.late, s.Sim.InjectN(createCall, linodetest.Late(linodetest.HTML(504)), 1))
	return "land the delayed creates, and delay the next"
}

func (s *soak) landCreates() {
	for _, fault := range s.late {
		fault.Land()
	}
}

func (s *soak) putSecret(i int) string {
	name := fmt.Sprint("tls-", i)
	if s.chains[name] = testcert.New("example.com", 90); s.key != nil {
		s.chains[name] = testcert.WithKey("example.com", 90, s.key)
	}
	s.PutTLSSecret(metav1.NamespaceDefault, name, s.chains[name].Chain(), s.chains[name].Key)
	return "renew " + name
}

func (s *soak) addNode() string {
	if len(s.workers) == mostNodes {
		return s.changeNode()
	}
	s.made++
	machine := linodetest.Linode{Label: fmt.Sprint("worker-", s.made), PrivateIPv4: linodetest.Auto}
	if s.subnet != 0 {
		machine.PrivateIPv4, machine.VPC = "", &linodetest.VPCInterface{SubnetID: s.subnet}
		machine.InterfaceGeneration = pick(s, linodetest.LegacyConfig, linodetest.LinodeInterfaces)
	}
	worker := s.Register(s.Sim.AddLinode(machine))
	s.workers = append(s.workers, worker)
	return "add " + worker.Label
}

func (s *soak) changeNode() string {
	i, change := s.IntN(len(s.workers)), pick(s, "silence", "power off", "revive", "exclude", "include", "cordon", "cordon", "uncordon", "delete", "destroy")
	worker := s.workers[i]
	if i == 0 {
		return "leave " + worker.Label + " alone"
	} else if i < steadyNodes {
		change = pick(s, "silence", "revive", "cordon", "uncordon")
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
	case "cordon", "uncordon":
		s.UpdateNode(worker.Node, func(node *corev1.Node) { node.Spec.Unschedulable = change == "cordon" })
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
