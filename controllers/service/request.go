package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
)

// request builds what the provider is given for a check or a sync. It decides anew which backends drain, and stores that.
func (c *controller) request(s *state, priority cloud.Priority) cloud.Request {
	listedSince := s.listedSince
	// A drain period ends for every Service at once.
	if ended := s.drain.Next; ended.After(listedSince) && ended.Before(time.Now()) {
		listedSince = ended
	}
	nodes := c.nodes.current()
	c.updateDrain(s, nodes)
	s.watched = c.nodesToWatch(*s, nodes, priority)
	request := c.newRequest(*s, nodes, priority)
	if priority != cloud.PriorityUser {
		request.ListedSince = listedSince
	}
	return request
}

// idleRequest is for reading afresh. It stores nothing, since a sync may run beside it.
func (c *controller) idleRequest(s state) cloud.Request {
	nodes := c.nodes.current()
	s.drain, s.watched = c.decideDrain(s, nodes), nodes.leaving
	return c.newRequest(s, nodes, cloud.PriorityIdle)
}

func (c *controller) newRequest(s state, nodes nodeSet, priority cloud.Priority) cloud.Request {
	service, editedAt := s.service, s.editedAt
	request := cloud.Request{
		Service:          service,
		Leaving:          c.role(s) == cleanUp,
		Nodes:            nodes.candidates,
		Excluded:         nodes.excluded,
		NodesVersion:     nodes.version,
		Drain:            s.drain.Drain,
		Watched:          objectsOf(s.watched),
		ClusterUID:       c.clusterUID(),
		ServiceRanges:    c.serviceRanges,
		Record:           conditions.Message(service, conditions.Recorded),
		Priority:         priority,
		Publisher:        func(address string) *v1.Service { return c.services.publisher(service.UID, address) },
		ServiceExistence: c.serviceExistence,
		Secret: func(ctx context.Context, name string) (*v1.Secret, error) {
			return c.secret(ctx, service, name, editedAt)
		},
	}
	if !s.goneAt.IsZero() {
		request.Record = cmp.Or(s.unsaved, request.Record)
	}
	return request
}

func (c *controller) clusterUID() types.UID {
	for _, informer := range c.informers {
		if service, found, _ := informer.GetStore().GetByKey(v1.NamespaceDefault + "/kubernetes"); found {
			return cloud.ClusterUID(service.(*v1.Service))
		}
	}
	return ""
}

// serviceExistence goes by the caches, which a command may have narrowed.
func (c *controller) serviceExistence(uid types.UID) cloud.Existence {
	var services []any
	for _, informer := range c.informers {
		services = append(services, informer.GetStore().List()...)
	}
	if all := c.env.Query.AllServices; all != nil {
		for _, service := range all() {
			services = append(services, service)
		}
	}
	switch {
	case slices.ContainsFunc(services, func(object any) bool { return object.(*v1.Service).UID == uid }):
		return cloud.Present
	case len(c.env.Namespaces) > 0:
		return cloud.Unknown
	}
	return cloud.Gone
}

// secret returns a Secret of the Service's namespace as it was no earlier than the Service's last edit, or a Problem.
func (c *controller) secret(ctx context.Context, service *v1.Service, name string, editedAt time.Time) (*v1.Secret, error) {
	namespace := service.Namespace
	refuse := func(why, fix string) (*v1.Secret, error) {
		cause := fmt.Sprintf("Secret %s/%s %s", namespace, name, why)
		return nil, cloud.Problem{Reason: "TLSSecretUnavailable", Cause: cause, Fix: fix}
	}
	proposed := slices.IndexFunc(c.env.Query.Secrets, func(secret *v1.Secret) bool {
		return secret.Namespace == namespace && secret.Name == name
	})
	forbidden := func() (*v1.Secret, error) {
		if explain := c.env.Query.ForbiddenSecret; explain != nil {
			return nil, explain(service, name)
		}
		return refuse("may not be read", "grant the controller get on Secrets in this namespace, and restart it")
	}
	switch {
	case c.options.disableTLS:
		return refuse("is not read, because of --disable-tls-secrets", "drop that flag, or pass TLS through as tcp")
	case len(c.options.tlsNamespaces) > 0 && !slices.Contains(c.options.tlsNamespaces, namespace):
		return refuse("is not read, because --tls-secret-namespaces lacks its namespace", "add the namespace to that flag")
	case proposed >= 0:
		return c.env.Query.Secrets[proposed], nil
	case c.env.Denied("secrets", namespace):
		return forbidden()
	}
	secret, err := c.secrets.get(ctx, cache.NewObjectName(namespace, name), service.UID, editedAt)
	switch {
	case apierrors.IsNotFound(err):
		return refuse("does not exist", "create it with tls.crt and tls.key, or correct its name")
	case apierrors.IsForbidden(err):
		return forbidden()
	case err != nil:
		return refuse("could not be read: "+err.Error(), "nothing, if the API server recovers")
	}
	return secret, nil
}
