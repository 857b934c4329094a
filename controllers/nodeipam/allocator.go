package nodeipam

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/notice"
	"github.com/mooring-ccm/mooring/controllers/internal/ranges"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
	"github.com/mooring-ccm/mooring/internal/inflight"
)

const assignmentFailed = "CIDRAssignmentFailed"

// allocator serves the waiting Nodes in batches, one at a time.
type allocator struct {
	options
	env         controllers.Environment
	informer    coreinformers.NodeInformer
	nodes       corelisters.NodeLister
	board       *notice.Board
	unconfirmed map[types.UID][]netip.Prefix
}

func newAllocator(env controllers.Environment, o options) *allocator {
	informer := env.Informers("").Core().V1().Nodes()
	return &allocator{
		options: o, env: env, informer: informer, nodes: informer.Lister(),
		board: notice.NewBoard(env.Recorder), unconfirmed: map[types.UID][]netip.Prefix{},
	}
}

func (a *allocator) waits(node *v1.Node) bool {
	return view.Owned(a.env.Schemes()...)(node) && len(node.Spec.PodCIDRs) == 0
}

func (a *allocator) run(ctx context.Context) error {
	wake := make(chan struct{}, 1)
	if _, err := upstream.Nodes(a.informer, a.waits).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) {
		select {
		case wake <- struct{}{}:
		default:
		}
	}}); err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-wake:
		case <-time.After(a.env.Upstream.NodeLifecycleController.NodeMonitorPeriod.Duration):
		}
		assignments, warnings := a.decide(ctx)
		for _, assigned := range assignments {
			err := assigned.err
			if err == nil {
				err = a.write(ctx, assigned)
			}
			if ctx.Err() != nil {
				return nil
			}
			if err != nil {
				a.board.Post(assigned.node, cloud.AsProblem(err, assignmentFailed))
			} else {
				a.board.Post(assigned.node, warnings...)
			}
		}
	}
}

// decide returns an assignment for each waiting Node, and what applies to all that get ranges. It writes nothing.
func (a *allocator) decide(ctx context.Context) (assignments []assignment, warnings []cloud.Problem) {
	in := inputs{cluster: a.env.PodRanges, nodes: view.List(a.nodes), unconfirmed: a.unconfirmed}
	waiting := slices.DeleteFunc(slices.Clone(in.nodes), func(node *v1.Node) bool { return !a.waits(node) })
	if len(waiting) == 0 {
		return nil, nil
	}
	var err error
	if in.services, err = ranges.Services(ctx, a.env); err != nil {
		return failAll(waiting, kubernetesProblem(err)), nil
	}
	if network := a.env.Cloud.PodNetwork; network != nil {
		if in.survey, err = network.Survey(ctx, waiting, !a.noIPv6); err != nil {
			return failAll(waiting, err), nil
		}
	}
	if assignments = a.assign(waiting, in); !slices.ContainsFunc(assignments, func(a assignment) bool { return a.err == nil }) {
		return assignments, nil
	}
	// The cache may lack what the last batch, the last leader or another allocator wrote.
	if in.nodes, err = a.liveNodes(ctx); err != nil {
		return failAll(waiting, kubernetesProblem(err)), nil
	}
	stillWaits := map[types.UID]bool{}
	for _, node := range in.nodes {
		stillWaits[node.UID] = a.waits(node)
	}
	maps.DeleteFunc(a.unconfirmed, func(uid types.UID, _ []netip.Prefix) bool { return !stillWaits[uid] })
	if len(in.services) == 0 {
		warnings = append(warnings, cloud.Problem{
			Reason: "ServiceRangeUnknown",
			Cause:  "The cluster's ServiceCIDRs cannot be read, so pod ranges are not checked against the Service range",
			Fix:    "set --service-cluster-ip-range",
		})
	}
	return a.assign(slices.DeleteFunc(waiting, func(node *v1.Node) bool { return !stillWaits[node.UID] }), in), warnings
}

func (a *allocator) liveNodes(ctx context.Context) ([]*v1.Node, error) {
	list, err := a.env.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing Nodes: %w", err)
	}
	nodes := make([]*v1.Node, len(list.Items))
	for i := range list.Items {
		nodes[i] = &list.Items[i]
	}
	return nodes, nil
}

func failAll(waiting []*v1.Node, err error) []assignment {
	why := cloud.AsProblem(err, "")
	assignments := make([]assignment, len(waiting))
	for i, node := range waiting {
		assignments[i] = assignment{node: node, err: cloud.Problem{
			Reason: assignmentFailed,
			Cause:  fmt.Sprintf("Node %s waits for its pod range, because it is unknown what is free. %s", node.Name, why.Cause),
			Fix:    why.Fix,
		}}
	}
	return assignments
}

func kubernetesProblem(err error) cloud.Problem {
	return cloud.Problem{Reason: assignmentFailed, Cause: err.Error(), Fix: "it is retried; if this lasts, check the API server and the controller's permissions"}
}

// write sets the ranges. The UID in the patch makes it fail on a replacement of the same name.
func (a *allocator) write(ctx context.Context, assigned assignment) error {
	node := assigned.node
	patch, err := json.Marshal(map[string]map[string]any{
		"metadata": {"uid": node.UID},
		"spec":     {"podCIDR": assigned.ranges[0], "podCIDRs": assigned.ranges},
	})
	if err != nil {
		return err
	}
	writing, release := inflight.Finish(ctx)
	defer release()
	_, err = a.env.Client.CoreV1().Nodes().Patch(writing, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err == nil {
		a.env.Recorder.Eventf(node, v1.EventTypeNormal, "CIDRAssigned", "The Node's pod ranges are %v", assigned.ranges)
		return nil
	}
	if !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) {
		a.unconfirmed[node.UID] = assigned.ranges
	}
	return kubernetesProblem(fmt.Errorf("setting the pod ranges %v of Node %s: %w", assigned.ranges, node.Name, err))
}
