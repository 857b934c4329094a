package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
)

// target is the part of the cluster that a command is about. The zero value is all of it.
type target struct {
	// namespaces limits it to the Services there, and service to one of them.
	namespaces []string
	service    *v1.Service
	node       *v1.Node
	// servicesOnly leaves out the Nodes even with no namespaces.
	servicesOnly bool
	// proposed is set where the namespaces are those of manifests, which need not be served.
	proposed bool
}

func (t target) whole() bool {
	return len(t.namespaces) == 0 && t.node == nil && !t.servicesOnly && !t.proposed
}

// reference is an object as it was typed. Only its name is required.
type reference struct{ kind, namespace, name string }

const serviceKind, nodeKind = "service", "node"

func kindOf(word string) string {
	switch word {
	case "service", "services", "svc":
		return serviceKind
	case "node", "nodes", "no":
		return nodeKind
	}
	return ""
}

// parseReference reads NAME, KIND NAME and KIND/NAME, where a Service's NAME may be NAMESPACE/NAME.
func parseReference(args []string) (r reference, err error) {
	parts := strings.Split(folded(strings.Join(args, "/")), "/")
	if r.kind = kindOf(parts[0]); r.kind != "" {
		parts = parts[1:]
	} else if len(args) > 1 {
		return r, fmt.Errorf("%q is not a kind: write service NAME or node NAME", args[0])
	}
	if len(parts) == 2 && r.kind != nodeKind {
		r.kind, r.namespace, parts = serviceKind, parts[0], parts[1:]
	}
	isName := len(parts) == 1 && len(validation.IsDNS1123Subdomain(parts[0])) == 0
	if !isName || r.namespace != "" && !isNamespace(r.namespace) {
		return r, fmt.Errorf("%q does not name one Service or Node: write service NAME or node NAME",
			strings.Join(args, " "))
	}
	r.name = parts[0]
	return r, nil
}

func isNamespace(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

func byName(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
}

// targetOf finds what the arguments and --namespace name. Kind, unless empty, is the only kind that they may name.
func (c *cluster) targetOf(ctx context.Context, args []string, kind string) (target, error) {
	if len(args) == 0 && c.namespace != "" {
		return target{namespaces: []string{c.namespace}}, nil
	} else if len(args) == 0 {
		return target{}, nil
	}
	r, err := parseReference(args)
	switch {
	case err != nil:
		return target{}, err
	case kind != "" && r.kind != "" && r.kind != kind:
		return target{}, fmt.Errorf("this command takes a %s, not a %s", kind, r.kind)
	case r.namespace != "" && c.namespace != "" && r.namespace != c.namespace:
		return target{}, fmt.Errorf("%s/%s contradicts --namespace=%s: drop one", r.namespace, r.name, c.namespace)
	}
	r.kind, r.namespace = cmp.Or(r.kind, kind), cmp.Or(r.namespace, c.defaultNamespace)
	return c.find(ctx, r)
}

// find lists, since the controller's own account may not get.
func (c *cluster) find(ctx context.Context, r reference) (t target, err error) {
	var absent []string
	if r.kind != nodeKind {
		services, err := c.lookups.CoreV1().Services(r.namespace).List(ctx, byName(r.name))
		switch {
		case err == nil && len(services.Items) > 0:
			t.namespaces, t.service = []string{r.namespace}, &services.Items[0]
		case err == nil:
			absent = append(absent, fmt.Sprintf("no Service %s in namespace %s (see --namespace)", r.name, r.namespace))
		case r.kind == serviceKind || !apierrors.IsForbidden(err):
			return t, c.unreadable(err)
		}
	}
	if r.kind != serviceKind {
		nodes, err := c.lookups.CoreV1().Nodes().List(ctx, byName(r.name))
		if err != nil {
			return t, c.unreadable(err)
		}
		if len(nodes.Items) > 0 {
			t.node = &nodes.Items[0]
		} else {
			absent = append(absent, "no Node "+r.name)
		}
	}
	switch {
	case t.whole():
		return t, errors.New("there is " + strings.Join(absent, ", and "))
	case t.service != nil && t.node != nil:
		return t, fmt.Errorf("a Service and a Node are both named %s: write service %[1]s or node %[1]s", r.name)
	}
	return t, nil
}
