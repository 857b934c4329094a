package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/applied"
	"github.com/mooring-ccm/mooring/controllers/internal/manifest"
	"github.com/mooring-ccm/mooring/internal/words"
)

// mostFaults is how many of one file's faults a plan shows. The validate command shows them all.
const mostFaults = 50

// proposal is the Services and Secrets of some manifests. Of two with one name the later wins, as in kubectl apply.
type proposal struct {
	services map[types.NamespacedName]manifest.Service
	secrets  map[types.NamespacedName]*v1.Secret
	// findings and notes are about the manifests themselves.
	findings []controllers.Planned
	notes    []string
}

// inspectManifests inspects the cluster as it would be once the manifests were applied.
func (o *options) inspectManifests(ctx context.Context, flags *clusterFlags, paths []string, stdin io.Reader) (*inspection, proposal, error) {
	p := proposal{services: map[types.NamespacedName]manifest.Service{}, secrets: map[types.NamespacedName]*v1.Secret{}}
	c, err := o.connectTo(flags)
	if err != nil {
		return nil, p, err
	}
	if err := readManifests(paths, stdin, func(file string, contents manifest.Contents) error { return p.add(c, file, contents) }); err != nil {
		return nil, p, err
	}
	namespaces := sets.New[string]()
	for _, name := range slices.Concat(slices.Collect(maps.Keys(p.services)), slices.Collect(maps.Keys(p.secrets))) {
		namespaces.Insert(name.Namespace)
	}
	i, err := o.inspect(ctx, c, target{namespaces: sets.List(namespaces), proposed: true})
	if err != nil {
		return nil, p, err
	}
	i.env.Query.Services, i.env.Query.Secrets = []*v1.Service{}, slices.Collect(maps.Values(p.secrets))
	for _, namespace := range i.namespaces {
		if err := p.applyIn(ctx, i, namespace); err != nil {
			return nil, p, err
		}
	}
	if len(i.env.Query.Services)+len(p.findings) == 0 {
		p.notes = append(p.notes, "the manifests concern no Service of type LoadBalancer")
	}
	return i, p, nil
}

func (p *proposal) add(c *cluster, file string, contents manifest.Contents) error {
	refused := sets.New[string]()
	for i, fault := range contents.Faults {
		if refused.Insert(fault.Service); i < mostFaults {
			p.refuse(fmt.Sprintf("%s:%d", file, fault.Line), cloud.Problem{Reason: "InvalidManifest", Cause: fault.Cause, Fix: fault.Fix})
		}
	}
	nameOf := func(object metav1.ObjectMeta) (types.NamespacedName, error) {
		name := types.NamespacedName{Namespace: cmp.Or(object.Namespace, c.defaultNamespace), Name: object.Name}
		switch {
		case name.Name == "" || len(validation.IsDNS1123Label(name.Namespace)) > 0:
			return name, fmt.Errorf("%s: %q is not a namespace and a name", file, name)
		case c.namespace != "" && name.Namespace != c.namespace:
			return name, fmt.Errorf("%s: %s contradicts --namespace=%s, so kubectl apply would refuse it: drop one", file, name, c.namespace)
		}
		return name, nil
	}
	for _, service := range contents.Services {
		name, err := nameOf(service.ObjectMeta)
		if err != nil {
			return err
		}
		if !refused.Has(service.FullName()) {
			p.services[name] = service
		}
	}
	for _, secret := range contents.Secrets {
		// Other Secrets are none of a load balancer's business, and may be in namespaces that the user cannot read.
		if len(secret.Data[v1.TLSCertKey]) == 0 {
			continue
		}
		name, err := nameOf(secret.ObjectMeta)
		if err != nil {
			return err
		}
		secret.Namespace, p.secrets[name] = name.Namespace, secret
	}
	return nil
}

func (p *proposal) refuse(object string, problem cloud.Problem) {
	p.findings = append(p.findings, controllers.Planned{Object: object, Result: cloud.Result{Problems: []cloud.Problem{problem}}})
}

// applyIn adds to the query each load balancer's Service in one namespace that the manifests change, or whose Secret they may.
func (p *proposal) applyIn(ctx context.Context, i *inspection, namespace string) error {
	live, served := map[string]*v1.Service{}, len(i.chosen) > 0 && i.env.Serves(namespace)
	if served {
		// Not from the cache, which drops the record of what was applied last.
		list, err := i.lookups.CoreV1().Services(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return i.unreadable(err)
		}
		for s := range list.Items {
			live[list.Items[s].Name] = &list.Items[s]
		}
	}
	names := sets.KeySet(live)
	for name := range p.services {
		if name.Namespace == namespace {
			names.Insert(name.Name)
		}
	}
	for _, name := range sets.List(names) {
		written, inManifests := p.services[types.NamespacedName{Namespace: namespace, Name: name}]
		old, object := live[name], "Service "+namespace+"/"+name
		wasBalancer := old != nil && old.Spec.Type == v1.ServiceTypeLoadBalancer
		switch {
		case !inManifests && wasBalancer && p.mayUseSecret(old):
			i.env.Query.Services = append(i.env.Query.Services, old)
		case !inManifests || !wasBalancer && written.Spec.Type != v1.ServiceTypeLoadBalancer:
		case !served:
			p.findings = append(p.findings, controllers.Planned{Object: object, Result: cloud.Result{Warnings: []cloud.Problem{{
				Reason: "NotServed", Cause: "This installation does not serve its namespace, so it is not planned", Fix: "choose its installation with --installation",
			}}}})
		default:
			outcome, err := applied.Service(old, written.JSON, i.env.ServiceRanges)
			if err != nil {
				p.refuse(object, cloud.Problem{Reason: "InvalidManifest", Cause: "It cannot be applied: " + err.Error(), Fix: "correct the manifest"})
				continue
			}
			outcome.Namespace = namespace
			i.env.Query.Services = append(i.env.Query.Services, outcome.Service)
			p.note(object, outcome)
		}
	}
	return nil
}

// mayUseSecret errs towards yes, since only the provider knows which annotations name Secrets.
func (p *proposal) mayUseSecret(service *v1.Service) bool {
	for name := range p.secrets {
		for key, value := range service.Annotations {
			if name.Namespace == service.Namespace && key != v1.LastAppliedConfigAnnotation && strings.Contains(value, name.Name) {
				return true
			}
		}
	}
	return false
}

func (p *proposal) note(object string, outcome applied.Outcome) {
	if len(outcome.StandIns) > 0 {
		p.notes = append(p.notes, fmt.Sprintf("the API server will choose new nodePorts for %s, in place of %s",
			object, words.Some(strings.Fields(strings.Trim(fmt.Sprint(outcome.StandIns), "[]")))))
	}
	if outcome.Unrecorded {
		p.notes = append(p.notes, object+" was not made by kubectl apply, a server-side apply or Helm, so it keeps what the manifest leaves out")
	}
}
