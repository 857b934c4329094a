package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func drainingOff(causes string) h.ServiceOption {
	return func(service *corev1.Service) {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, "mooring-ccm.github.io/disable-drain-on", causes)
	}
}

func TestLeavingNodesAreDrained(t *testing.T) {
	e := newEnv(t)
	a, b, c, d := e.AddWorker("a"), e.AddWorker("b"), e.AddWorker("c"), e.AddWorker("d")
	ccm := e.Start("--backend-drain-period=1h")
	web, off, typo := e.AddService("web", h.Ports(80, 443)), e.AddService("off", drainingOff(" All, ")), e.AddService("typo", drainingOff("cordons"))
	e.WaitModes(web, "a=accept b=accept c=accept d=accept")
	e.WaitWarning(typo, "AnnotationIgnored", `"cordons" is not one of`)

	e.UpdateNode(a.Node, h.Cordoned(true))
	e.UpdateNode(b.Node, h.Tainted("ToBeDeletedByClusterAutoscaler"))
	e.WaitModes(web, "a=reject b=reject c=accept d=accept")
	e.WaitModes(typo, "a=reject b=reject c=accept d=accept")
	e.WaitModes(off, "a=accept c=accept d=accept")
	assert.EqualValues(t, 2, ccm.Metric("mooring_service_draining_backends", "service=web", "state=leaving"))

	e.UpdateNode(c.Node, h.Tainted("karpenter.sh/disrupted"))
	e.WaitModes(web, "a=accept b=reject c=reject d=accept")
	e.WaitWarning(web, "DrainDeferred", "Node a is leaving", "more than half")
	e.UpdateNode(d.Node, h.NodeLabel(corev1.LabelNodeExcludeBalancers, "true"))
	e.WaitModes(web, "a=accept b=accept c=accept d=accept")

	e.UpdateNode(a.Node, h.Cordoned(false))
	e.UpdateNode(c.Node, h.Tainted())
	e.DeleteNode(b.Node)
	e.WaitModes(web, "a=accept b=reject c=accept d=reject")

	// A restart neither cuts the deleted Node's connections nor strands its backend.
	ccm = ccm.Restart()
	ccm.WaitLog("Verified load balancers")
	e.WaitModes(web, "a=accept b=reject c=accept d=reject")
	ccm.Restart("--backend-drain-period=2s")
	e.WaitModes(web, "a=accept c=accept")
	assert.Zero(t, e.Sim.Reloads())
}

func TestDeletedNodeGoesOnceItsLinodeIsProvedGone(t *testing.T) {
	e := newEnv(t)
	e.AddWorker("a")
	b := e.AddWorker("b")
	e.AddWorker("never-ready", h.NotReadyYet)
	e.Start("--backend-drain-period=1h")
	web := e.AddService("web")
	e.WaitModes(web, "a=accept b=accept")

	joining := e.AddWorker("c", h.NotReady)
	e.DeleteNode(b.Node)
	e.WaitModes(web, "a=accept b=reject")
	e.Sim.DeleteLinode(b.ID)
	e.UpdateNodeStatus(joining.Node, h.Ready)
	e.WaitModes(web, "a=accept c=accept")
}

func TestLocalServiceFollowsItsPods(t *testing.T) {
	e := newEnv(t)
	a := e.AddWorker("a", h.NodeLabel("pool", ""))
	e.AddWorker("b", h.NodeLabel("pool", ""))
	e.AddWorker("c")
	in := e.Install()
	ccm := in.Start()
	web, other := e.AddService("web", h.Local), e.AddService("other", h.Local)
	e.WaitModes(web, "a=accept b=accept c=accept")
	// The pod on c is no help to this one.
	pool := e.AddService("pool", h.Local, h.Annotated("node-selector", "pool"))
	e.PlacePods(pool, "a", "c")
	e.WaitModes(pool, "a=accept b=backup")
	otherWrites := linodetest.Match{Writes: true, Path: fmt.Sprint("/nodebalancers/", e.WaitNodeBalancer(other).ID)}

	e.PlacePods(web, "a", "b")
	e.WaitModes(web, "a=accept b=accept c=backup")
	e.PlacePods(web, "a", "b:terminating")
	e.WaitModes(web, "a=accept b=backup c=backup")
	assert.Zero(t, e.Sim.Count(otherWrites))

	e.UpdateNode(a.Node, h.Cordoned(true))
	e.WaitWarning(web, "DrainDeferred", "Node a is leaving", "only pods")
	e.WaitWarning(pool, "DrainDeferred", "Node a is leaving", "only pods")
	e.WaitModes(pool, "a=accept b=backup")
	e.WaitModes(other, "a=reject b=accept c=accept")
	e.WaitModes(web, "a=accept b=backup c=backup")
	e.PlacePods(web, "c")
	e.WaitModes(web, "a=reject b=backup c=accept")

	// Without EndpointSlices nothing is known of the pods, and every Node serves.
	revoke(e, in, "endpointslices", "list", "watch")
	ccm.Restart()
	e.WaitWarning(theLease, "PermissionMissing", "list, watch on endpointslices")
	e.WaitModes(web, "a=accept b=accept c=accept")
	e.WaitWarning(web, "DrainDeferred", "EndpointSlices are not watched")
}

func TestServiceWithNoBackendUpSaysSo(t *testing.T) {
	e := newEnv(t)
	const healthy = "LoadBalancerHealthy"
	a, b := e.AddWorker("a"), e.AddWorker("b")
	ccm := e.Start("--service-health-period=300ms", "--nodebalancer-resync-period=0")
	e.Sim.SetBackendStatus(a.PrivateIPv4, linodetest.Down)
	web := e.AddService("web")
	e.PlacePods(web, "b")
	e.WaitCondition(web, healthy, true)
	ccm.WaitMetric("mooring_service_backends", "service=web", "port=port 80", "status=down")
	assert.Zero(t, ccm.Metric("mooring_service_unhealthy"))

	e.Sim.SetBackendStatus(b.PrivateIPv4, linodetest.Down)
	e.PlacePods(web)
	e.WaitCondition(web, healthy, false, "port 80", "no ready pod")
	e.WaitWarning(web, "AllBackendsDown", "port 80", "192.168.255.0/24", "Fix:")
	ccm.WaitMetric("mooring_service_unhealthy", "service=web")
	e.WaitCondition(web, h.InSync, true)

	e.Sim.SetBackendStatus(b.PrivateIPv4, linodetest.Up)
	e.WaitCondition(web, healthy, true)
	e.Sim.SetBackendStatus(b.PrivateIPv4, linodetest.Down)
	e.UpdateService(web, h.Annotated("check-interval", "10"))
	assert.NotContains(t, e.WaitCondition(web, healthy, false, "port 80").Message, "--nodeport-addresses")

	e.UpdateNodeStatus(b.Node, h.NodeIP("10.0.0.2"))
	e.UpdateNode(b.Node, h.NodeIP("10.0.0.2"))
	e.WaitCondition(web, healthy, false, "Node b at "+b.PrivateIPv4, "primary address is 10.0.0.2", "--nodeport-addresses")
}
