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
func (o *options) inspectManifests(
	ctx context.Context, flags *clusterFlags, paths []string, stdin io.Reader,
) (*inspection, proposal, error) {
	p := proposal{services: map[types.NamespacedName]manifest.Service{}, secrets: map[types.NamespacedName]*v1.Secret{}}
	c, err := o.connectTo(flags)
	if err != nil {
		return nil, p, err
	}
	add := func(file string, contents manifest.Contents) error { return p.add(c, file, contents) }
	if err := readManifests(paths, stdin, add); err != nil {
		return nil, p, err
	}
	i, err := o.inspect(ctx, c, target{namespaces: p.namespaces(), proposed: true})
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

// add takes in one file. A Service that has a fault is reported and left out.
func (p *proposal) add(c *cluster, file string, contents manifest.Contents) error {
	faulty := sets.New[string]()
	for i, fault := range contents.Faults {
		faulty.Insert(fault.Service)
		if i < mostFaults {
			p.refuse(fmt.Sprintf("%s:%d", file, fault.Line), fault.Cause, fault.Fix)
		}
	}
	for _, service := range contents.Services {
		if faulty.Has(service.FullName()) {
			continue
		}
		name, err := c.nameOf(service.ObjectMeta)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		p.services[name] = service
	}
	for _, secret := range contents.Secrets {
		// Other Secrets are none of a load balancer's business, and may be in namespaces that the user cannot read.
		if len(secret.Data[v1.TLSCertKey]) == 0 {
			continue
		}
		name, err := c.nameOf(secret.ObjectMeta)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		secret.Namespace, p.secrets[name] = name.Namespace, secret
	}
	return nil
}

// nameOf returns where kubectl apply would put an object.
func (c *cluster) nameOf(object metav1.ObjectMeta) (types.NamespacedName, error) {
	name := types.NamespacedName{Namespace: cmp.Or(object.Namespace, c.defaultNamespace), Name: object.Name}
	switch {
	case name.Name == "" || !isNamespace(name.Namespace):
		return name, fmt.Errorf("%q is not a namespace and a name", name)
	case c.namespace != "" && name.Namespace != c.namespace:
		return name, fmt.Errorf("%s contradicts --namespace=%s, so kubectl apply would refuse it: drop one", name, c.namespace)
	}
	return name, nil
}

func (p *proposal) refuse(object, cause, fix string) {
	p.findings = append(p.findings, refused(object, cloud.Problem{Reason: "InvalidManifest", Cause: cause, Fix: fix}))
}

func (p *proposal) namespaces() []string {
	namespaces := sets.New[string]()
	for name := range p.services {
		namespaces.Insert(name.Namespace)
	}
	for name := range p.secrets {
		namespaces.Insert(name.Namespace)
	}
	return sets.List(namespaces)
}

// applyIn adds to the query each load balancer's Service in one namespace that the manifests change, or whose Secret they may.
func (p *proposal) applyIn(ctx context.Context, i *inspection, namespace string) error {
	live, err := i.liveServices(ctx, namespace)
	if err != nil {
		return err
	}
	names := sets.KeySet(live)
	for name := range p.services {
		if name.Namespace == namespace {
			names.Insert(name.Name)
		}
	}
	for _, name := range sets.List(names) {
		key, old := types.NamespacedName{Namespace: namespace, Name: name}, live[name]
		written, inManifests := p.services[key]
		wasBalancer := old != nil && old.Spec.Type == v1.ServiceTypeLoadBalancer
		switch {
		case inManifests && (wasBalancer || written.Spec.Type == v1.ServiceTypeLoadBalancer):
			p.apply(i, key, old)
		case !inManifests && wasBalancer && p.mayUseSecret(old):
			i.env.Query.Services = append(i.env.Query.Services, old)
		}
	}
	return nil
}

func (i *inspection) serves(namespace string) bool {
	return len(i.chosen) > 0 && i.env.Serves(namespace)
}

// liveServices returns a served namespace's Services by name. It goes past the cache, which drops what was applied last.
func (i *inspection) liveServices(ctx context.Context, namespace string) (map[string]*v1.Service, error) {
	live := map[string]*v1.Service{}
	if !i.serves(namespace) {
		return live, nil
	}
	list, err := i.lookups.CoreV1().Services(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, i.unreadable(err)
	}
	for s := range list.Items {
		live[list.Items[s].Name] = &list.Items[s]
	}
	return live, nil
}

// apply adds one Service to the query, as its manifest would leave it. Old is nil for a new one.
func (p *proposal) apply(i *inspection, name types.NamespacedName, old *v1.Service) {
	object := serviceObject(name.Namespace, name.Name)
	if !i.serves(name.Namespace) {
		p.findings = append(p.findings, warned(object, cloud.Problem{
			Reason: "NotServed",
			Cause:  "This installation does not serve its namespace, so it is not planned",
			Fix:    "choose its installation with --installation",
		}))
		return
	}
	outcome, err := applied.Service(old, p.services[name].JSON, i.env.ServiceRanges)
	if err != nil {
		p.refuse(object, "It cannot be applied: "+err.Error(), "correct the manifest")
		return
	}
	outcome.Namespace = name.Namespace
	i.env.Query.Services = append(i.env.Query.Services, outcome.Service)
	p.note(object, outcome)
}

// mayUseSecret errs towards yes, since only the provider knows which annotations name Secrets.
func (p *proposal) mayUseSecret(service *v1.Service) bool {
	for name := range p.secrets {
		if name.Namespace != service.Namespace {
			continue
		}
		for key, value := range service.Annotations {
			if key != v1.LastAppliedConfigAnnotation && strings.Contains(value, name.Name) {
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
		p.notes = append(p.notes, object+" was not made by kubectl apply, a server-side apply or Helm, "+
			"so it keeps what the manifest leaves out")
	}
}
