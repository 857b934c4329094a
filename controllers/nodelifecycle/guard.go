package nodelifecycle

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/notice"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
	"github.com/mooring-ccm/mooring/internal/readiness"
)

// guard stands between upstream, for which "does not exist" means "delete now", and the provider.
type guard struct {
	cloudprovider.InstancesV2
	env     controllers.Environment
	options options
	nodes   corelisters.NodeLister
	board   *notice.Board
	metric  *prometheus.Desc

	mu      sync.Mutex
	budget  budget
	answers map[string]answer
}

// answer is the provider's last answer about a NotReady Node.
type answer struct {
	cloud.Presence
	uid types.UID
	at  time.Time
}

func newGuard(env controllers.Environment, o options, nodes corelisters.NodeLister) *guard {
	return &guard{
		env: env, options: o, nodes: nodes,
		board:   notice.NewBoard(env.Recorder),
		budget:  budget{limit: o.budget},
		answers: map[string]answer{},
		metric: prometheus.NewDesc("mooring_node_existence_unknown",
			"1 for each NotReady Node that is kept because its instance is neither seen nor proven gone.",
			[]string{"node", "reason"}, nil),
	}
}

func (g *guard) InstanceExists(ctx context.Context, node *v1.Node) (bool, error) {
	presence := g.presence(ctx, node)
	if ctx.Err() != nil {
		return true, ctx.Err()
	}
	switch presence.Existence {
	case cloud.Present:
		g.board.Post(node)
		return true, nil
	case cloud.Gone:
		return g.allowDeletion(node, presence.Proof)
	default:
		problem := kept(node, presence.Problem)
		g.board.Post(node, problem)
		return true, problem
	}
}

// allowDeletion lets upstream delete the Node, if the budget allows.
func (g *guard) allowDeletion(node *v1.Node, proof string) (exists bool, err error) {
	g.mu.Lock()
	allowed := g.budget.take(time.Now())
	g.mu.Unlock()
	if !allowed {
		problem := cloud.Problem{
			Reason: "NodeDeletionDeferred",
			Cause:  fmt.Sprintf("The instance of Node %s is gone, but the budget of %d deletions a minute is spent", node.Name, g.options.budget),
			Fix:    "wait, raise --node-deletion-budget, or run kubectl delete node " + node.Name,
		}
		g.board.Post(node, problem)
		return true, problem
	}
	g.env.Recorder.Eventf(node, v1.EventTypeNormal, "InstanceGone", "%s is gone: %s", node.Spec.ProviderID, proof)
	return false, nil
}

func kept(node *v1.Node, why cloud.Problem) cloud.Problem {
	return cloud.Problem{
		Reason: "InstanceExistenceUnknown",
		Cause:  fmt.Sprintf("Node %s is kept, because it is unknown whether %s exists (%s). %s", node.Name, node.Spec.ProviderID, why.Reason, why.Cause),
		Fix: fmt.Sprintf("%s. If you know that the machine is gone, kubectl delete node %s also works",
			cmp.Or(why.Fix, "check the provider's credentials"), node.Name),
	}
}

func (g *guard) InstanceShutdown(_ context.Context, node *v1.Node) (bool, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.answers[node.Name].PoweredOff, nil
}

// presence asks the provider, unless a recent answer would only keep the Node again:
// proofs cost several calls each, and upstream asks every few seconds.
func (g *guard) presence(ctx context.Context, node *v1.Node) cloud.Presence {
	g.mu.Lock()
	last := g.answers[node.Name]
	recent := last.uid == node.UID && time.Since(last.at) < g.options.unknownRetry
	stillDeferred := last.Existence == cloud.Gone && !g.budget.available(time.Now())
	g.mu.Unlock()
	if recent && (last.Existence == cloud.Unknown || stillDeferred) {
		return last.Presence
	}
	presence := g.env.Cloud.Instances.Presence(ctx, node, node.Annotations[view.WitnessAnnotation])
	g.mu.Lock()
	defer g.mu.Unlock()
	g.forgetSettled()
	g.answers[node.Name] = answer{presence, node.UID, time.Now()}
	return presence
}

// forgetSettled drops the answers for Nodes that are deleted or Ready again.
func (g *guard) forgetSettled() {
	for name := range g.answers {
		if node, err := g.nodes.Get(name); err != nil || readiness.Ready(node) {
			delete(g.answers, name)
		}
	}
}

func (g *guard) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- g.metric }

func (g *guard) Collect(metrics chan<- prometheus.Metric) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.forgetSettled()
	for name, last := range g.answers {
		if last.Existence == cloud.Unknown {
			metrics <- prometheus.MustNewConstMetric(g.metric, prometheus.GaugeValue, 1, name, last.Problem.Reason)
		}
	}
}

// guardedCore ties each delete to the NotReady Node that the proof was about. Upstream deletes by name,
// so after a slow proof it could hit a new Node of the same name, or one that is Ready again.
type guardedCore struct {
	corev1.CoreV1Interface
	guard *guard
}

func (c guardedCore) Nodes() corev1.NodeInterface {
	return guardedNodes{c.CoreV1Interface.Nodes(), c.guard}
}

type guardedNodes struct {
	corev1.NodeInterface
	guard *guard
}

func (n guardedNodes) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	n.guard.mu.Lock()
	proven := n.guard.answers[name]
	n.guard.mu.Unlock()
	node, err := n.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if proven.Existence != cloud.Gone || node.UID != proven.uid || readiness.Ready(node) {
		return fmt.Errorf("node %s changed while its instance was being checked", name)
	}
	options.Preconditions = &metav1.Preconditions{UID: &node.UID, ResourceVersion: &node.ResourceVersion}
	return n.NodeInterface.Delete(ctx, name, options)
}
