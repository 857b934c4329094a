package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/informers/internalinterfaces"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/process"
	"github.com/mooring-ccm/mooring/controllers/internal/ranges"
)

// inspection is the controllers that bear on a target, set up on a live cluster with their caches full, and never started.
type inspection struct {
	*cluster
	target
	env    controllers.Environment
	chosen []controllers.Controller
	hidden hiddenSecrets
}

// accessError says that the user lacks the credentials, or the permissions, to look at what the controller does.
type accessError struct {
	error
	// why says so in one line.
	why string
}

func (e accessError) Unwrap() error { return e.error }

// inspectNamed inspects what a command's arguments name.
func (o *options) inspectNamed(
	ctx context.Context, flags *clusterFlags, args []string, kind string,
) (*inspection, error) {
	c, err := o.connectTo(flags)
	if err != nil {
		return nil, err
	}
	t, err := c.targetOf(ctx, args, kind)
	if err != nil {
		return nil, err
	}
	return o.inspect(ctx, c, t)
}

func (o *options) inspect(ctx context.Context, c *cluster, t target) (i *inspection, err error) {
	o.progress.Show("Reading the cluster")
	if err := o.adoptWorkload(ctx, c, t.namespaces); err != nil {
		return nil, err
	}
	defer func() { err = c.explain(err) }()
	i = &inspection{cluster: c, target: t}
	if i.env, i.chosen, err = o.Open(); err != nil {
		if _, _, flagErr := o.Resolve(); flagErr != nil {
			return nil, err
		}
		causes := cmp.Or(errors.Unwrap(err), err).Error()
		return nil, accessError{err, "the cloud cannot be asked: " + strings.ReplaceAll(causes, "\n", "; ")}
	}
	if i.env.Client, err = kubernetes.NewForConfig(c.kubeconfig); err != nil {
		return nil, err
	}
	i.env.Query.Progress = o.progress.Show
	if !c.inPod {
		i.env.Query.ForbiddenSecret = i.hidden.explain
	}
	if err := i.narrow(ctx); err != nil {
		return nil, err
	}
	if i.env.Denied, err = o.checkReadAccess(ctx, i); err != nil {
		return nil, err
	}
	i.env.Recorder = &record.FakeRecorder{}
	if i.env.Cloud.Inspect != nil {
		if err := i.env.Cloud.Inspect(ctx, c.kubeconfig); err != nil {
			return nil, fmt.Errorf("starting the provider: %w", err)
		}
	}
	return i, i.fillCaches(ctx)
}

// checkReadAccess fails unless the kubeconfig's user can read what the controllers need. It returns what else is denied.
func (o *options) checkReadAccess(ctx context.Context, i *inspection) (func(resource, namespace string) bool, error) {
	gaps, err := review(ctx, i.kubeconfig, readsAmong(o.Needs(i.env.Settings, i.chosen)))
	if err != nil {
		return nil, i.unreadable(err)
	}
	if err := gaps.Refusal(o.Program.Name); err != nil {
		const why = "the kubeconfig's user cannot read what the controller reads"
		return nil, accessError{fmt.Errorf("%s: %w", why, err), why + ", such as the Nodes"}
	}
	return gaps.Denied, nil
}

// readsAmong keeps what a plan needs: the lists and watches, and the optional reads.
func readsAmong(needs []process.Need) []process.Need {
	var reads []process.Need
	for _, need := range needs {
		need.Verbs = slices.DeleteFunc(slices.Clone(need.Verbs), func(verb string) bool {
			isNeeded := verb == "list" || verb == "watch" || verb == "get" && need.Optional
			return !isNeeded
		})
		reads = append(reads, need)
	}
	return reads
}

// narrow drops the controllers and the namespaces that the target does not need.
func (i *inspection) narrow(ctx context.Context) error {
	if i.whole() {
		return nil
	}
	i.chosen = slices.DeleteFunc(i.chosen, func(c controllers.Controller) bool { return !i.bearsOnTarget(c) })
	if i.node != nil {
		i.env.Query.Node = i.node.Name
		return nil
	}
	if len(i.chosen) == 0 {
		return errors.New("the service controller is turned off, so no Service is served")
	}
	served := slices.DeleteFunc(slices.Clone(i.namespaces), func(namespace string) bool { return !i.env.Serves(namespace) })
	switch {
	case len(served) > 0:
	case i.proposed:
		i.chosen = nil
		return nil
	case len(i.namespaces) == 0:
		return nil
	default:
		return fmt.Errorf("namespace %s is not among those that are served (%s): "+
			"choose another installation with --installation",
			strings.Join(i.namespaces, ", "), process.DescribeScope(i.env.Settings))
	}
	// A narrowed controller would not look for them. They only add a warning, so a user who may not read them goes without.
	i.env.Denied = func(string, string) bool { return false }
	i.env.ServiceRanges, _ = ranges.Services(ctx, i.env)
	i.env.Query.AllServices = i.listOnce(ctx, i.env.Namespaces)
	i.env.Namespaces, i.env.ExcludedNamespaces = served, nil
	return nil
}

func (i *inspection) bearsOnTarget(c controllers.Controller) bool {
	if i.node != nil {
		return !readsServices(c, i.env.Settings) && !slices.Contains(i.env.Unasked, c.Name)
	}
	besideService := slices.Contains(c.Beside, "service") && slices.Contains(i.env.Controllers, "service")
	return readsServices(c, i.env.Settings) || besideService
}

// listOnce is for the rare plan that must know whether another Service uses a load balancer.
// A user who may not see the others gets a plan that assumes none does.
func (i *inspection) listOnce(ctx context.Context, namespaces []string) func() []*v1.Service {
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	return sync.OnceValue(func() (all []*v1.Service) {
		for _, namespace := range namespaces {
			if list, err := i.lookups.CoreV1().Services(namespace).List(ctx, metav1.ListOptions{}); err == nil {
				for s := range list.Items {
					all = append(all, &list.Items[s])
				}
			}
		}
		return all
	})
}

// served returns the service controller's view of the Services in the caches.
func (i *inspection) served(ctx context.Context) (func() []controllers.Served, error) {
	for _, controller := range i.chosen {
		if controller.Services != nil {
			return controller.Services(ctx, i.env)
		}
	}
	return nil, errors.New("no controller keeps load balancers")
}

func readsServices(controller controllers.Controller, settings controllers.Settings) bool {
	isOnServices := func(permission cloud.Permission) bool { return permission.Resource == "services" }
	return controller.Permissions != nil && slices.ContainsFunc(controller.Permissions(settings), isOnServices)
}

func (i *inspection) fillCaches(ctx context.Context) error {
	caches := process.NewCaches(i.env.Client)
	i.env.Informers = caches.Factory
	if service := i.service; service != nil {
		// The factory keeps the first informer of each type, so the controllers get this one.
		caches.Factory(service.Namespace).InformerFor(&v1.Service{}, informerOfOne(service))
	}
	if _, err := process.SetUp(i.env, i.chosen); err != nil {
		return err
	}
	if !caches.Fill(ctx) {
		return fmt.Errorf("the cluster at %s could not be read in time; -v=2 shows why", i.kubeconfig.Host)
	}
	return nil
}

func informerOfOne(service *v1.Service) internalinterfaces.NewInformerFunc {
	indexers := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
	onlyIt := func(list *metav1.ListOptions) { list.FieldSelector = byName(service.Name).FieldSelector }
	return func(client kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		return coreinformers.NewFilteredServiceInformer(client, service.Namespace, resync, indexers, onlyIt)
	}
}

// plans asks each controller what it would change.
func (i *inspection) plans(ctx context.Context) ([]controllers.Planned, error) {
	var plans []controllers.Planned
	for _, controller := range i.chosen {
		plans = append(plans, i.plansOf(ctx, controller)...)
	}
	if i.service != nil && len(plans) == 0 {
		plans = append(plans, refused(serviceObject(i.service.Namespace, i.service.Name), notServed(i.service)))
	}
	i.used.Notes = append(i.used.Notes, i.hidden.notes()...)
	return plans, ctx.Err()
}

func (i *inspection) plansOf(ctx context.Context, controller controllers.Controller) []controllers.Planned {
	name := "the " + controller.Name + " controller"
	if controller.Plan == nil {
		return []controllers.Planned{warned(name, cloud.Problem{
			Reason: "PlanUnavailable",
			Cause:  "It cannot say what it would change",
			Fix:    "pass --disable-" + controller.Name + " to leave it out",
		})}
	}
	i.env.Query.Progress("Asking " + name)
	plans, err := controller.Plan(ctx, i.env)
	if i.node != nil {
		plans = slices.DeleteFunc(plans, func(p controllers.Planned) bool { return p.Object != "Node "+i.node.Name })
	}
	if err != nil {
		plans = append(plans, refused(name, cloud.AsProblem(err, "PlanUnavailable")))
	}
	return plans
}

func notServed(service *v1.Service) cloud.Problem {
	if service.Spec.Type != v1.ServiceTypeLoadBalancer {
		return cloud.Problem{
			Reason: "NotServed",
			Cause:  "Its type is " + string(service.Spec.Type) + ", so it gets no load balancer",
			Fix:    "set spec.type to LoadBalancer",
		}
	}
	return cloud.Problem{
		Reason: "NotServed",
		Cause:  "Its spec.loadBalancerClass is not this installation's --load-balancer-class",
		Fix:    "choose its installation with --installation",
	}
}

func serviceObject(namespace, name string) string { return "Service " + namespace + "/" + name }

func refused(object string, problem cloud.Problem) controllers.Planned {
	return controllers.Planned{Object: object, Result: cloud.Result{Problems: []cloud.Problem{problem}}}
}

func warned(object string, problem cloud.Problem) controllers.Planned {
	return controllers.Planned{Object: object, Result: cloud.Result{Warnings: []cloud.Problem{problem}}}
}
