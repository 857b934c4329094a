package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"

	"github.com/mooring-ccm/mooring/cloud"
)

// gap is a need that is not met in one namespace, or cluster-wide. Its Verbs are those that are refused.
type gap struct {
	need
	namespace string
}

// review asks the API server which of the needs the client's user lacks.
func review(ctx context.Context, client kubernetes.Interface, needs []need) ([]gap, error) {
	allowed := map[authorizationv1.ResourceAttributes]*bool{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, n := range needs {
		for _, namespace := range n.scopes() {
			for _, verb := range n.Verbs {
				question, answer := n.attributes(namespace, verb), new(bool)
				if allowed[question] != nil {
					continue
				}
				allowed[question] = answer
				group.Go(func() error {
					reply, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
						Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &question},
					}, metav1.CreateOptions{})
					*answer = err == nil && reply.Status.Allowed
					return err
				})
			}
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var gaps []gap
	for _, n := range needs {
		for _, namespace := range n.scopes() {
			found := gap{n, namespace}
			found.Verbs = slices.DeleteFunc(slices.Clone(n.Verbs), func(verb string) bool { return *allowed[n.attributes(namespace, verb)] })
			if len(found.Verbs) > 0 {
				gaps = append(gaps, found)
			}
		}
	}
	return gaps, nil
}

func (n need) attributes(namespace, verb string) authorizationv1.ResourceAttributes {
	resource, subresource, _ := strings.Cut(n.Resource, "/")
	return authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: verb, Group: n.Group, Resource: resource, Subresource: subresource, Name: n.Name,
	}
}

// problem names the permission, who needs it and why. The program is the name of the binary.
func (g gap) problem(program string) cloud.Problem {
	what := schema.GroupResource{Group: g.Group, Resource: g.Resource}.String()
	if g.Name != "" {
		what += " named " + g.Name
	}
	where := "cluster-wide"
	if g.namespace != "" {
		where = "in namespace " + g.namespace
	}
	problem := cloud.Problem{
		Reason: "PermissionMissing",
		Cause: fmt.Sprintf("%s on %s is not granted %s; it is needed by %s to %s",
			strings.Join(g.Verbs, ", "), what, where, g.By, cmp.Or(g.Reason, "work")),
		Fix: fmt.Sprintf("grant what `%s rbac` prints for the same flags", program),
	}
	if g.Optional {
		problem.Cause += ", so that is turned off"
		problem.Fix += ", then restart"
	}
	return problem
}
