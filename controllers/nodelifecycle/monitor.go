package nodelifecycle

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/notice"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
	"github.com/mooring-ccm/mooring/internal/backoff"
	"github.com/mooring-ccm/mooring/internal/readiness"
)

const (
	// During an outage no instance can be described, and a proof costs several calls. So only this many
	// Ready Nodes are asked about in one period, and each at intervals that double up to maxProofInterval.
	proofsPerPeriod  = 4
	maxProofInterval = 10 * time.Minute
)

// monitor looks at every Node, where upstream looks only at those that are not Ready.
type monitor struct {
	env     controllers.Environment
	options options
	board   *notice.Board
	// suspects holds the Ready Nodes whose instance cannot be described.
	suspects map[types.UID]suspect
}

type suspect struct {
	cloud.Presence
	next     time.Time
	attempts int
}

func newMonitor(env controllers.Environment, o options) *monitor {
	return &monitor{env: env, options: o, board: notice.NewBoard(env.Recorder)}
}

func (m *monitor) start(ctx context.Context, nodes coreinformers.NodeInformer) error {
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		m.sync(ctx, view.List(nodes.Lister()))
	}, m.env.Upstream.NodeLifecycleController.NodeMonitorPeriod.Duration)
	// An instance may not last until the next period.
	_, err := nodes.Informer().AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{AddFunc: func(node any, initial bool) {
		if !initial {
			m.recordWitness(ctx, node.(*v1.Node))
		}
	}})
	return err
}

func (m *monitor) sync(ctx context.Context, nodes []*v1.Node) {
	described := make([]bool, len(nodes))
	workqueue.ParallelizeUntil(ctx, int(m.env.Upstream.NodeLifecycleController.ConcurrentNodeLifecycleSyncs), len(nodes), func(i int) {
		described[i] = m.recordWitness(ctx, nodes[i])
	})
	retry := backoff.Policy{First: m.options.unknownRetry, Longest: max(m.options.unknownRetry, maxProofInterval)}
	suspects, proofs := map[types.UID]suspect{}, 0
	for i, node := range nodes {
		if described[i] || !readiness.Ready(node) || ctx.Err() != nil {
			continue
		}
		s := m.suspects[node.UID]
		if s.Existence != cloud.Gone && proofs < proofsPerPeriod && !time.Now().Before(s.next) {
			proofs++
			s.Presence = m.env.Cloud.Instances.Presence(ctx, node, node.Annotations[view.WitnessAnnotation])
			s.attempts++
			s.next = time.Now().Add(retry.Delay(s.attempts))
		}
		if s.Existence == cloud.Gone {
			m.board.Post(node, goneButReady(node, s.Proof))
		}
		suspects[node.UID] = s
	}
	m.suspects = suspects
}

func goneButReady(node *v1.Node, proof string) cloud.Problem {
	return cloud.Problem{
		Reason: "InstanceGoneNodeReady",
		Cause: fmt.Sprintf("%s is gone (%s), but Node %s is Ready, so it is not deleted. Its kubelet may now run on another machine, "+
			"such as one made from an image of the old one", node.Spec.ProviderID, proof, node.Name),
		Fix: fmt.Sprintf("a providerID cannot change, so run kubectl delete node %s, and restart the kubelet so that it registers again", node.Name),
	}
}

// recordWitness notes on the Node which credentials see its instance, since that cannot be
// learnt once the instance is deleted. It reports whether the instance could be described.
func (m *monitor) recordWitness(ctx context.Context, node *v1.Node) bool {
	witness, err := newWitness(ctx, m.env, node)
	if witness != "" {
		if err := upstream.PatchNodeMetadata(ctx, m.env.Client, node, nil, map[string]string{view.WitnessAnnotation: witness}); err != nil {
			klog.ErrorS(err, "Could not record who sees the instance", "node", node.Name)
		}
	}
	return err == nil
}

// newWitness returns "" unless the Node's record is out of date.
func newWitness(ctx context.Context, env controllers.Environment, node *v1.Node) (string, error) {
	instance, err := env.Cloud.Instances.Lookup(ctx, node)
	if err != nil || instance.Witness == node.Annotations[view.WitnessAnnotation] {
		return "", err
	}
	return instance.Witness, nil
}
