package service

import (
	"context"
	"fmt"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

// candidates are the Nodes that may be backends, and why the rest may not.
type candidates struct {
	nodes    []*v1.Node
	excluded map[string]string
}

func (c *controller) candidates() candidates {
	found := candidates{excluded: map[string]string{}}
	for _, node := range view.List(c.nodes.Lister()) {
		if why := view.Exclusion(node); why != "" {
			found.excluded[node.Name] = why
		} else {
			found.nodes = append(found.nodes, node)
		}
	}
	return found
}

func (c *controller) request(service *v1.Service, from candidates) cloud.Request {
	return cloud.Request{
		Service:       service,
		Nodes:         from.nodes,
		Excluded:      from.excluded,
		ServiceRanges: c.serviceRanges,
		Record:        conditionMessage(service, recordedCondition),
		Secret: func(ctx context.Context, name string) (*v1.Secret, error) {
			return c.secret(ctx, service.Namespace, name)
		},
		Publisher: func(address string) *v1.Service { return c.publisher(service, address) },
	}
}

func (c *controller) secret(ctx context.Context, namespace, name string) (*v1.Secret, error) {
	refuse := func(why, fix string) (*v1.Secret, error) {
		return nil, cloud.Problem{Reason: "TLSSecretUnavailable", Cause: fmt.Sprintf("Secret %s/%s %s", namespace, name, why), Fix: fix}
	}
	const grant = "grant the controller get on Secrets in this namespace, and restart it"
	switch {
	case c.options.disableTLS:
		return refuse("is not read, because of --disable-tls-secrets", "drop that flag, or pass TLS through as tcp")
	case len(c.options.tlsNamespaces) > 0 && !slices.Contains(c.options.tlsNamespaces, namespace):
		return refuse("is not read, because --tls-secret-namespaces lacks its namespace", "add the namespace to that flag")
	case c.env.Denied("secrets", namespace):
		return refuse("may not be read", grant)
	}
	secret, err := c.env.Client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return refuse("does not exist", "create it with tls.crt and tls.key, or correct its name")
	case apierrors.IsForbidden(err):
		return refuse("may not be read", grant)
	case err != nil:
		return refuse("could not be read: "+err.Error(), "nothing, if the API server recovers")
	}
	return secret, nil
}

type secretReader = func(ctx context.Context, name string) (*v1.Secret, error)

// readOnce gives every later call for a Secret the first one's answer.
func readOnce(read secretReader) secretReader {
	var answers sync.Map
	return func(ctx context.Context, name string) (*v1.Secret, error) {
		answer, _ := answers.LoadOrStore(name, sync.OnceValues(func() (*v1.Secret, error) { return read(ctx, name) }))
		return answer.(func() (*v1.Secret, error))()
	}
}

func (c *controller) publisher(asking *v1.Service, address string) *v1.Service {
	for _, other := range c.services() {
		if other.UID != asking.UID && slices.ContainsFunc(other.Status.LoadBalancer.Ingress, func(ingress v1.LoadBalancerIngress) bool {
			return address != "" && (ingress.IP == address || ingress.Hostname == address)
		}) {
			return other
		}
	}
	return nil
}
