// Package fleet puts a controller through the phases of a cluster's life, and counts what each costs.
// The benchmark times the phases at full size, and a test checks their calls at a small one.
package fleet

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// Size is how many Nodes a cluster has, and how many Services of two ports each.
type Size struct{ Nodes, Services int }

// Fleet is a cluster of some size and the controller that serves it.
type Fleet struct {
	*h.Env
	Size
	CCM *h.CCM
	// Untimed holds the requests that each phase names while its change is being made,
	// so that the count of calls does not depend on how busy the machine is.
	Untimed bool

	t        h.T
	standby  *h.CCM
	nodes    corelisters.NodeLister
	services corelisters.ServiceLister
	changes  atomic.Int64
	// members are the Linodes whose Nodes are in the cluster, oldest first.
	members []linodetest.Linode
	made    int
	audited int
	// leaderStopped is when the last leader ended. The Events that it still sent are not its successor's writes.
	leaderStopped time.Time
}

// New returns an empty fleet whose controller will run with its default periods. The caller sets CCM.
func New(t h.T, e *h.Env, size Size) *Fleet {
	e.Args = nil
	delete(e.Vars, "LINODE_INSTANCE_CACHE_TTL")
	delete(e.Vars, "LINODE_API_TOKEN_CACHE_TTL_SECONDS")
	factory := informers.NewSharedInformerFactory(e.Kube, 0)
	nodes, services := factory.Core().V1().Nodes(), factory.Core().V1().Services()
	f := &Fleet{Env: e, Size: size, t: t, nodes: nodes.Lister(), services: services.Lister()}
	for _, informer := range []cache.SharedIndexInformer{nodes.Informer(), services.Informer()} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, _ any) { f.changes.Add(1) }})
		e.Must(err)
	}
	stop := make(chan struct{})
	t.Cleanup(func() { close(stop) })
	factory.Start(stop)
	factory.WaitForCacheSync(stop)
	return f
}

// Run makes a phase's change and waits for its effect. What trails after that counts too.
func (f *Fleet) Run(phase Phase) (result Result) {
	f.t.Helper()
	if phase.before != nil {
		phase.before(f)
		f.Drain()
	}
	release := func() {}
	if f.Untimed && phase.held != "" {
		release = f.Sim.Inject(linodetest.Match{Operation: phase.held}, linodetest.HoldBefore()).Remove
	}
	began := time.Now()
	await := phase.change(f, &result)
	release()
	await()
	result.Elapsed = time.Since(began)
	if !f.Untimed {
		f.settle()
	}
	result.Calls, result.KubeWrites = f.Drain()
	if phase.after != nil {
		phase.after(f)
		f.Drain()
	}
	return result
}

// Drain returns what the controller has asked of both APIs since the last time.
func (f *Fleet) Drain() ([]linodetest.Request, h.Requests) {
	audit := f.Audit()
	writes := audit[f.audited:].Writes().Where(func(r h.Request) bool {
		return r.Resource != "leases" && r.Namespace != probe && r.Received.After(f.leaderStopped)
	})
	f.audited = len(audit)
	calls := f.Sim.Requests(linodetest.Match{})
	f.Sim.ResetLog()
	return calls, writes
}

// settle waits for two seconds in which nothing is written.
func (f *Fleet) settle() {
	writes := func() int { return int(f.changes.Load()) + f.Sim.Count(linodetest.Match{Writes: true}) }
	for before := -1; before != writes(); time.Sleep(2 * time.Second) {
		before = writes()
	}
}

// each waits until the claim holds for 0 to n-1 in turn. A rate limit can make the whole take
// many minutes, and the order is the controller's, so it gives up only when none has come to hold for too long.
func (f *Fleet) each(n int, claim string, holds func(i int) bool) {
	f.t.Helper()
	patience := 150 * time.Second
	if f.Untimed {
		// Less than the controller's time-out, which would free whatever waits behind a held request.
		patience = time.Minute
	}
	deadline, lacking := time.Now().Add(patience), n
	for i := range n {
		for !holds(i) {
			if time.Now().After(deadline) {
				before := lacking
				if lacking = countLacking(i, n, holds); lacking == before || f.Untimed {
					f.t.Fatalf("gave up waiting until %s: %d of %d are left", claim, lacking, n)
				}
				deadline = time.Now().Add(patience)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func countLacking(from, to int, holds func(i int) bool) (lacking int) {
	for i := from; i < to; i++ {
		if !holds(i) {
			lacking++
		}
	}
	return lacking
}

// together runs do for 0 to n-1, as many clients at once would.
func (f *Fleet) together(n int, do func(i int) error) {
	f.t.Helper()
	var group errgroup.Group
	group.SetLimit(20)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	f.Must(group.Wait())
}

// register boots n Linodes, whose Nodes register evenly over a span of time.
func (f *Fleet) register(n int, span time.Duration) (added []linodetest.Linode) {
	for range n {
		f.made++
		added = append(added, f.AddLinode(fmt.Sprintf("worker-%04d", f.made)))
	}
	began := time.Now()
	f.together(n, func(i int) error {
		node := kubeletNode(added[i].Label)
		if f.Untimed {
			h.Reporting(added[i].PublicIPv4)(node)
		} else {
			time.Sleep(time.Until(began.Add(span * time.Duration(i) / time.Duration(n))))
		}
		_, err := f.Kube.CoreV1().Nodes().Create(f.Ctx, node, metav1.CreateOptions{})
		return err
	})
	f.members = append(f.members, added...)
	return added
}

// kubeletNode is about as large as a real one, most of which is its list of images.
func kubeletNode(name string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name:        name,
		Labels:      map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"},
		Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
	}}
	h.Waiting(node)
	h.Ready(node)
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: pressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNo" + string(pressure), Message: "kubelet has no " + string(pressure),
		})
	}
	for i := range 25 {
		image := fmt.Sprintf("registry.example.com/team/application-%d", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{fmt.Sprintf("%s@sha256:%064d", image, i), image + ":v1.2.3"}, SizeBytes: 1 << 26,
		})
	}
	return node
}

func (f *Fleet) removeNewest() {
	last := len(f.members) - 1
	f.Must(f.Kube.CoreV1().Nodes().Delete(f.Ctx, f.members[last].Label, metav1.DeleteOptions{}))
	f.members = f.members[:last]
}

func (f *Fleet) createService(namespace, name string) error {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}}
	h.Ports(80, 443)(service)
	_, err := f.Kube.CoreV1().Services(namespace).Create(f.Ctx, service, metav1.CreateOptions{})
	return err
}

func (f *Fleet) hasAddress(namespace, name string) bool {
	service, err := f.services.Services(namespace).Get(name)
	return err == nil && len(service.Status.LoadBalancer.Ingress) > 0
}

// awaitBackends returns a wait for both ports of every NodeBalancer to have exactly the members.
func (f *Fleet) awaitBackends() func() {
	want := map[string]bool{}
	for _, member := range f.members {
		want[member.PrivateIPv4] = true
	}
	wrong := func(config linodetest.Config) bool {
		return len(config.Backends) != len(want) || slices.ContainsFunc(config.Backends, func(backend linodetest.Backend) bool {
			ip, _, _ := strings.Cut(backend.Address, ":")
			return !want[ip]
		})
	}
	return func() {
		balancers := f.Sim.NodeBalancers()
		if len(balancers) < f.Services {
			f.t.Fatalf("%d Services have %d NodeBalancers", f.Services, len(balancers))
		}
		f.each(len(balancers), "each NodeBalancer has every Node", func(i int) bool {
			now, _ := f.Sim.NodeBalancer(balancers[i].ID)
			return len(now.Configs) == 2 && !slices.ContainsFunc(now.Configs, wrong)
		})
	}
}
