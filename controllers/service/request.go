package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/drain"
)

// request builds what the provider is given for one turn.
func (c *controller) request(s state, lane int) cloud.Request {
	nodes := c.nodes.current()
	return c.requestFor(s, lane, nodes, c.decide(s, nodes))
}

func (c *controller) requestFor(s state, lane int, nodes nodeSet, decision drain.Decision) cloud.Request {
	service := s.service
	request := cloud.Request{
		Service: service, Leaving: c.role(s) == cleanUp, Record: conditionMessage(service, recordedCondition),
		Nodes: nodes.candidates, Excluded: nodes.excluded, NodesVersion: nodes.version,
		Drain: decision.Drain, ServiceRanges: c.serviceRanges, Priority: priority(lane),
		Secret: func(ctx context.Context, name string) (*v1.Secret, error) {
			return c.secret(ctx, service.Namespace, name)
		},
		Publisher: func(address string) *v1.Service { return c.services.publisher(service.UID, address) },
	}
	if lane != userLane {
		request.ListedSince = s.batch
		// A drain period ends for every Service at once.
		if ended := s.drain.Next; ended.After(s.batch) && ended.Before(time.Now()) {
			request.ListedSince = ended
		}
	}
	if !s.goneAt.IsZero() {
		request.Record = cmp.Or(s.unsaved, request.Record)
	}
	return request
}

func (c *controller) secret(ctx context.Context, namespace, name string) (*v1.Secret, error) {
	refuse := func(why, fix string) (*v1.Secret, error) {
		return nil, cloud.Problem{Reason: "TLSSecretUnavailable", Cause: fmt.Sprintf("Secret %s/%s %s", namespace, name, why), Fix: fix}
	}
	proposed := slices.IndexFunc(c.env.Query.Secrets, func(secret *v1.Secret) bool { return secret.Namespace == namespace && secret.Name == name })
	const grant = "grant the controller get on Secrets in this namespace, and restart it"
	switch {
	case c.options.disableTLS:
		return refuse("is not read, because of --disable-tls-secrets", "drop that flag, or pass TLS through as tcp")
	case len(c.options.tlsNamespaces) > 0 && !slices.Contains(c.options.tlsNamespaces, namespace):
		return refuse("is not read, because --tls-secret-namespaces lacks its namespace", "add the namespace to that flag")
	case proposed >= 0:
		return c.env.Query.Secrets[proposed], nil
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
