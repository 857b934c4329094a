package e2e

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const machinesKey = "mooring-ccm.github.io/machines"

// shortLease shortens the wait before a process says that it may be in a copy.
var shortLease = []string{"--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=4s", "--leader-elect-retry-period=250ms"}

// forgetMachines makes the lease's record one that proves nothing.
func forgetMachines(e *h.Env) {
	e.Kubectl("annotate", "--overwrite", "--namespace=kube-system", "lease/cloud-controller-manager", machinesKey+"={}")
}

func booted(id string) h.NodeOption {
	return func(node *corev1.Node) { node.Status.NodeInfo.BootID = id }
}

func TestRestoreGuide(t *testing.T) {
	lost := newEnv(t)
	fresh := suite.NewEnv(t)
	fresh.Sim, fresh.Vars = lost.Sim, lost.Vars
	guide := fresh.Guide("restoring.md")
	worker, web := restoreFromManifests(t, guide, lost, fresh)
	restoreFromEtcd(t, guide, fresh, worker, web)
}

// restoreFromManifests returns the new cluster's only worker, and one of its Services.
func restoreFromManifests(t *testing.T, guide *h.Guide, lost, e *h.Env) (h.Worker, *corev1.Service) {
	old, ccm := lost.AddWorker("old"), lost.Start()
	addresses, backup := map[string]string{}, ""
	for _, name := range []string{"web", "api"} {
		addresses[name] = lost.WaitBackends(lost.AddService(name, h.InNamespace("shop")), old.PrivateIPv4).IPv4
		backup += fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: shop}, "+
			"spec: {type: LoadBalancer, ports: [{port: 80}]}}\n", name)
	}
	ccm.Kill()
	e.Sim.DeleteLinode(old.ID)
	e.AddNamespace("shop")
	e.Shell("mkdir backup")
	e.SaveFile("backup/shop.yaml", backup)
	restored := func(name string) *corev1.Service {
		return e.Service(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}})
	}

	worker := e.Register(e.AddLinode("new"), booted("new"))
	e.Install("admissionPolicy.enabled=true", "admissionPolicy.action=Deny",
		"admissionPolicy.existingResourceNamespaces={platform}").Start()
	e.WaitInitialised(worker.Node)
	e.Sim.ResetLog()
	assert.NotContains(t, e.Shell("linode-ccm doctor --fail-on=never"), "LEFTOVER")

	guide.Next()
	for name := range addresses {
		e.WaitCondition(restored(name), h.InSync, false, "take-over command", cloud.NewAddressAnnotation)
	}
	byHand := restored("web")
	h.Annotated("take-over-from", string(byHand.UID))(byHand)
	e.Until("the admission policy is in force", func() bool {
		_, err := e.Kube.CoreV1().Services("shop").Update(e.Ctx, byHand, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "existingResourceNamespaces")
	})
	diagnosis := e.Shell("linode-ccm doctor --fail-on=never")
	assert.Contains(t, diagnosis, "TakeOverPossible: NodeBalancer")
	assert.NotContains(t, diagnosis, "delete it")

	assert.Regexp(t, `shop/web +NodeBalancer \d+ +`+addresses["web"]+` +orphaned +- +ready`, guide.Next())
	require.Empty(t, e.Sim.Requests(anyWrite))
	guide.Next()
	for name, address := range addresses {
		require.Len(t, restored(name).Status.LoadBalancer.Ingress, 1, "kubectl wait has waited for it")
		assert.Equal(t, address, e.WaitBackends(restored(name), worker.PrivateIPv4).IPv4)
		assert.NotContains(t, fmt.Sprint(restored(name).Status.Conditions), cloud.TakeOverCondition)
	}
	assert.Len(t, e.Sim.NodeBalancers(), 2)
	assert.Contains(t, e.Shell("linode-ccm take-over"), "nothing to take over")
	return worker, restored("web")
}

func restoreFromEtcd(t *testing.T, guide *h.Guide, production *h.Env, worker h.Worker, web *corev1.Service) {
	production.Until("the lease records the Node", func() bool {
		return strings.Contains(leaseOf(production).Annotations[machinesKey], "nodes")
	})
	e, token := production.CopyCluster(), production.Sim.Owner().AddToken()
	e.Vars, e.Args = maps.Clone(e.Vars), append(e.Args, shortLease...)
	e.UseToken(token)
	newer := production.WaitBackends(production.AddService("newer"), worker.PrivateIPv4)

	// A controller here would add the Node to each NodeBalancer, delete one, and strip the newer one as a leftover.
	other := e.AddWorker("other", booted("other"))
	e.DeleteService(web)
	e.Sim.ResetLog()
	ccm := e.Start()
	e.WaitWarning(leaseOf(e), "PossibleCopy", "annotate lease cloud-controller-manager "+machinesKey+"-")
	assert.EqualValues(t, 1, ccm.Metric("mooring_possible_copy"))
	e.Eventually(func() error {
		// The snapshot's lease must run out first.
		diagnosis := e.Shell("linode-ccm doctor --fail-on=never")
		if !strings.Contains(diagnosis, "PossibleCopy") || strings.Contains(diagnosis, newer.Label) {
			return fmt.Errorf("doctor should warn of a copy, and list no leftover:\n%s", diagnosis)
		}
		return nil
	})
	require.Empty(t, e.Sim.Requests(anyWrite))

	// Now production is lost. Its machine still runs, so nothing proves that.
	production.KillAll()
	guide.MoveTo(e)
	guide.Next()
	e.WaitServiceGone(web)
	assert.Zero(t, ccm.Metric("mooring_possible_copy"))

	// With every machine deleted, a further restore needs no step.
	require.Zero(t, ccm.Stop())
	forgetMachines(e)
	e.Sim.DeleteLinode(worker.ID)
	e.Sim.DeleteLinode(other.ID)
	last := e.Register(e.AddLinode("last"))
	ccm.StartAnother().WaitLog("Joining the election", "are deleted")
	e.WaitInitialised(last.Node)
}
