package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func TestServiceThatLostItsFinalizerIsCleanedUp(t *testing.T) {
	e := newEnv(t)
	e.AddWorker("worker")
	// With one worker, which a create holds, the controller cannot put a finalizer back in time.
	e.Start("--concurrent-service-syncs=1")
	finalizers := func(names ...string) h.ServiceOption {
		return func(service *corev1.Service) { service.Finalizers = names }
	}
	add := func(name string, options ...h.ServiceOption) (*corev1.Service, int) {
		service := e.AddService(name, options...)
		e.WaitEvent(service, "EnsuredLoadBalancer")
		return service, e.WaitNodeBalancer(service).ID
	}
	replaced, _ := add("replaced", h.SourceRanges(officeRange))
	preserved, preservedID := add("preserved")
	heldByAnother, _ := add("held-by-another")
	retyped, _ := add("retyped")
	stays, staysID := add("stays")
	left, leftID := add("left")

	// Its clean-up has begun, so removing the finalizer is how an operator gives up.
	givenUp, givenUpID := add("given-up")
	e.UpdateService(givenUp, h.Annotated("paused", "true"), func(service *corev1.Service) { service.Spec.Type = corev1.ServiceTypeNodePort })
	e.WaitWarning(givenUp, "Paused")

	held := e.Sim.InjectN(createCall, linodetest.HoldAfter(), 1)
	midCreate := e.AddService("mid-create")
	e.WaitFault(held)
	e.DeleteService(e.UpdateService(midCreate, finalizers()))
	e.DeleteService(e.UpdateService(replaced, finalizers()))
	e.DeleteService(e.UpdateService(preserved, finalizers(), h.Annotated("preserve", "true")))
	e.DeleteService(e.UpdateService(heldByAnother, finalizers("example.com/other")))
	e.UpdateService(retyped, finalizers(), func(service *corev1.Service) { service.Spec.Type = corev1.ServiceTypeNodePort })
	e.UpdateService(stays, finalizers())
	e.UpdateService(givenUp, finalizers(), h.Annotated("paused", "false"))
	e.DeleteService(left)
	e.UpdateService(left, finalizers())
	successor := e.AddService("replaced")
	e.Sim.InjectN(linodetest.Match{Operation: "DELETE /nodebalancers/{id}"}, linodetest.APIError(http.StatusInternalServerError, "Internal server error"), 2)
	held.Remove()

	kept := []int{preservedID, staysID, leftID, givenUpID, e.WaitNodeBalancer(successor).ID}
	e.Until("only five NodeBalancers are left, and no firewall", func() bool {
		return len(e.Sim.NodeBalancers()) == len(kept) && len(e.Sim.Firewalls()) == 0
	})
	for _, nb := range e.Sim.NodeBalancers() {
		assert.Contains(t, kept, nb.ID)
	}
	assert.NotEmpty(t, e.Service(stays).Finalizers)
	assert.Empty(t, e.Events(stays, "DeletingLoadBalancer"))
}

func TestServiceReplacedWhileNobodyLeadsIsCleanedUp(t *testing.T) {
	e := newEnv(t)
	e.AddWorker("worker")
	ccm := e.Start()
	web := e.AddService("web")
	e.WaitEvent(web, "EnsuredLoadBalancer")
	ccm.Stop()

	manifest := filepath.Join(t.TempDir(), "web.yaml")
	e.Must(os.WriteFile(manifest, []byte("---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}"), 0o600))
	e.Kubectl("replace", "--filename", manifest)
	assert.Empty(t, e.Service(web).Finalizers)
	ccm.Restart()
	e.Until("the NodeBalancer and the conditions are gone", func() bool {
		return len(e.Sim.NodeBalancers())+len(e.Service(web).Status.Conditions) == 0
	})
}
