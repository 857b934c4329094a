package nodefirewall

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/notice"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

const (
	syncFailed = "NodeFirewallSyncFailed"
	// workers is how many Nodes are attached at once.
	workers = 8
)

// controller syncs on one goroutine, so that the guard and the full firewall never compete for a Node.
type controller struct {
	env      controllers.Environment
	options  *options
	nodes    coreinformers.NodeInformer
	board    *notice.Board
	services *services
	// guard is nil where the provider restricts no Service.
	guard *guard
	// harmless holds the firewalls that Nodes are marked with, and that need no Warning while the full firewall is off.
	harmless    map[string]bool
	unprotected prometheus.Gauge
	// request lacks the Nodes, and the cluster's identity until that has been read.
	request cloud.NodeFirewallRequest

	trial *trial
	// refusedSince is when the Node on trial first could not be attached, and refusals counts how often each gave up its turn.
	refusedSince time.Time
	refusals     map[types.UID]int
}

// syncState is what one sync works from.
type syncState struct {
	cloud.NodeFirewallState
	nodes []*v1.Node
}

func newController(env controllers.Environment, o *options) (c *controller, err error) {
	c = &controller{
		env: env, options: o, refusals: map[types.UID]int{}, harmless: map[string]bool{},
		nodes: env.Informers("").Core().V1().Nodes(), board: notice.NewBoard(env.Recorder), services: newServices(env),
		unprotected: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "mooring_node_firewall_unattached_nodes", Help: "How many of the provider's Nodes are not wholly behind the Nodes' firewall.",
		}),
	}
	c.nodes.Informer()
	if env.Cloud.Restricts != nil && env.Query.Node == "" {
		c.guard = newGuard(c)
	}
	if !o.full {
		return c, nil
	}
	if c.request, err = o.request(); err != nil {
		return nil, err
	}
	return c, env.Cloud.NodeFirewall.Check(c.request)
}

// observe calls Ensure or Plan with the current Nodes.
func (c *controller) observe(ctx context.Context, call func(context.Context, cloud.NodeFirewallRequest) (cloud.NodeFirewallState, error)) (*syncState, error) {
	s := &syncState{nodes: view.List(c.nodes.Lister())}
	if c.request.ID == "" && c.request.Cluster == "" {
		namespace, err := c.env.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		if err != nil {
			return s, fmt.Errorf("The namespace that identifies the cluster's firewall cannot be read: %w", err)
		}
		c.request.Cluster = string(namespace.UID)
	}
	request := c.request
	request.Nodes, request.Services = s.nodes, c.services.balanced()
	if request.ID == "" {
		rule, err := c.apiServerRule(ctx, s.nodes)
		if err != nil {
			return s, err
		}
		if len(rule.Sources) > 0 {
			request.Rules = append(slices.Clone(request.Rules), rule)
		}
	}
	var err error
	s.NodeFirewallState, err = call(ctx, request)
	return s, err
}

// sync writes the rules before any attachment, so that every Node is admitted by then. It returns false if a call failed.
func (c *controller) sync(ctx context.Context) (succeeded bool) {
	c.observeTrial(ctx)
	rollBackErr := c.rollBack(ctx)
	s, err := c.observe(ctx, c.env.Cloud.NodeFirewall.Ensure)
	if err = cmp.Or(rollBackErr, err); err != nil {
		s.Problems = append(s.Problems, cloud.AsProblem(err, syncFailed))
	}
	for _, change := range s.Changes {
		klog.InfoS("Wrote the rules of the Nodes' firewall", "action", change.Action, "firewall", s.ID)
		klog.V(2).InfoS("Changed rules", "details", change.Details)
	}
	var errs map[string]error
	if len(s.Problems) == 0 {
		errs = c.advance(ctx, s)
	} else if rollBackErr == nil {
		// The firewall may not have been filtering, so the time so far proves nothing.
		c.trial = nil
	}
	if ctx.Err() != nil {
		return true
	}
	c.report(s, errs)
	// What lasts until an operator acts, such as another firewall on a Node, is no failure: it would slow every retry.
	unknown := slices.ContainsFunc(s.nodes, func(node *v1.Node) bool { return s.Nodes[node.Name].Unknown || errs[node.Name] != nil })
	return err == nil && !unknown
}

// advance takes the rollout as far as it may go, and returns what failed, by Node.
func (c *controller) advance(ctx context.Context, s *syncState) map[string]error {
	errs := map[string]error{}
	r := decide(s.nodes, s.NodeFirewallState, c.refusals)
	if node := r.trial; node != nil && c.trial.concerns(node, s.ID) && c.trial.verdict == passed && s.Nodes[node.Name].Attach == nil {
		if err := c.setStage(ctx, node, stageDone, s.ID); err != nil {
			return map[string]error{node.Name: err}
		}
		// Only the annotation is taken over: a Node that joined since is not in the rules yet.
		done := node.DeepCopy()
		metav1.SetMetaDataAnnotation(&done.ObjectMeta, annotation, stageDone+" "+s.ID)
		s.nodes[slices.Index(s.nodes, node)] = done
		r = decide(s.nodes, s.NodeFirewallState, c.refusals)
	}
	results := make([]error, len(r.admitted))
	workqueue.ParallelizeUntil(ctx, workers, len(r.admitted), func(i int) {
		if results[i] = c.attach(ctx, r.admitted[i], s); results[i] == nil {
			results[i] = c.setStage(ctx, r.admitted[i], stageDone, s.ID)
		}
	})
	for i, node := range r.admitted {
		errs[node.Name] = results[i]
	}
	if r.trial == nil {
		c.trial = nil
	} else {
		errs[r.trial.Name] = c.runTrial(ctx, r.trial, s)
	}
	return errs
}

func (c *controller) attach(ctx context.Context, node *v1.Node, s *syncState) error {
	attach := s.Nodes[node.Name].Attach
	if attach == nil {
		return nil
	}
	err := attach(ctx)
	if err == nil {
		c.env.Recorder.Eventf(node, v1.EventTypeNormal, "NodeFirewallAttached", "Attached %s", s.Name)
	}
	return err
}

// setStage writes the annotation, or removes it given no stage. It waits for the cache, from which the next sync decides.
func (c *controller) setStage(ctx context.Context, node *v1.Node, stage, firewall string) error {
	annotations := map[string]*string{annotation: nil, keeperAnnotation: nil}
	if stage != "" {
		annotations = map[string]*string{annotation: new(stage + " " + firewall), keeperAnnotation: &c.env.Install}
	}
	cached := func(context.Context) (bool, error) {
		current, err := c.nodes.Lister().Get(node.Name)
		if err != nil {
			return false, err
		}
		currentStage, currentFirewall := stageOf(current)
		return currentStage == stage && currentFirewall == firewall, nil
	}
	if done, _ := cached(ctx); done {
		return nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": node.UID, "annotations": annotations}})
	if err == nil {
		_, err = c.env.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err == nil {
		err = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 30*time.Second, true, cached)
	}
	if err != nil {
		return fmt.Errorf("The annotation %s of Node %s cannot be written: %w", annotation, node.Name, err)
	}
	return nil
}

// warn sets the Warnings that concern no one object.
func warn(env controllers.Environment, board *notice.Board, problems ...cloud.Problem) {
	if lease := notice.Lease(env); lease != nil {
		board.Post(lease, problems...)
	} else if len(problems) > 0 {
		klog.Warning(problems[0].Error())
	}
}

// report raises the Warnings. errs has an entry for each Node that was worked on.
func (c *controller) report(s *syncState, errs map[string]error) {
	warn(c.env, c.board, slices.Concat(s.Problems, s.Warnings)...)
	unprotected := 0
	for _, node := range s.nodes {
		if !view.Owned(c.env.Schemes()...)(node) {
			continue
		}
		attachment := s.Nodes[node.Name]
		problems := attachment.Problems
		err, tried := errs[node.Name]
		if err != nil {
			problems = append(problems, cloud.AsProblem(err, syncFailed))
		}
		stage, firewall := stageOf(node)
		if stage == stageFailed && firewall == s.ID {
			problems = append(problems, trialFailed(node, s.NodeFirewallState))
		}
		if stage != stageDone {
			problems = append(problems, s.Problems...)
		}
		c.board.Post(node, problems...)
		if attached := tried && err == nil || attachment.Attached && attachment.Attach == nil; !attached || len(attachment.Problems) > 0 {
			unprotected++
		}
	}
	if s.Nodes != nil {
		c.unprotected.Set(float64(unprotected))
	}
}
