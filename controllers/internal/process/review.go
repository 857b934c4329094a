package process

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/mooring-ccm/mooring/cloud"
)

const (
	reviewTimeout = 10 * time.Second
	reviewsAtOnce = 8
)

// Reviewer asks the API server what one user may do.
type Reviewer struct{ client kubernetes.Interface }

// NewReviewer returns a Reviewer for the kubeconfig's user.
func NewReviewer(kubeconfig *rest.Config) (Reviewer, error) {
	config := rest.CopyConfig(kubeconfig)
	config.Timeout = reviewTimeout
	client, err := kubernetes.NewForConfig(config)
	return Reviewer{client}, err
}

// Review returns the needs that the user lacks.
func (r Reviewer) Review(ctx context.Context, needs []Need) (Gaps, error) {
	questions := sets.New[question]()
	for _, need := range needs {
		for _, namespace := range need.Scopes() {
			for _, verb := range need.Verbs {
				questions.Insert(need.question(namespace, verb))
			}
		}
	}
	allowed, err := r.ask(ctx, questions)
	if err != nil {
		return nil, err
	}
	var gaps Gaps
	for _, need := range needs {
		for _, namespace := range need.Scopes() {
			gap := Gap{need, namespace}
			gap.Verbs = slices.DeleteFunc(slices.Clone(need.Verbs), func(verb string) bool {
				return allowed.Has(need.question(namespace, verb))
			})
			if len(gap.Verbs) > 0 {
				gaps = append(gaps, gap)
			}
		}
	}
	return gaps, nil
}

type question = authorizationv1.ResourceAttributes

func (n Need) question(namespace, verb string) question {
	resource, subresource, _ := strings.Cut(n.Resource, "/")
	return question{
		Namespace: namespace, Verb: verb, Group: n.Group, Resource: resource, Subresource: subresource, Name: n.Name,
	}
}

// ask returns the questions whose answer is yes.
func (r Reviewer) ask(ctx context.Context, questions sets.Set[question]) (sets.Set[question], error) {
	var mu sync.Mutex
	allowed := sets.New[question]()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(reviewsAtOnce)
	for asked := range questions {
		group.Go(func() error {
			review := &authorizationv1.SelfSubjectAccessReview{}
			review.Spec.ResourceAttributes = &asked
			reply, err := r.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
			if err == nil && reply.Status.Allowed {
				mu.Lock()
				defer mu.Unlock()
				allowed.Insert(asked)
			}
			return err
		})
	}
	return allowed, group.Wait()
}

// Gaps are the needs that are not met.
type Gaps []Gap

// Refusal lists the gaps that the program cannot run with, or is nil. The program is the name of the binary.
func (gaps Gaps) Refusal(program string) error {
	var causes, fix string
	for _, gap := range gaps {
		if !gap.Optional {
			problem := gap.Problem(program)
			causes, fix = causes+problem.Cause+"\n", problem.Fix
		}
	}
	if causes == "" {
		return nil
	}
	return fmt.Errorf("permissions are missing:\n%sFix: %s, or turn off what needs them", causes, fix)
}

// Denied reports whether a permission on a resource is lacking in a namespace.
func (gaps Gaps) Denied(resource, namespace string) bool {
	return slices.ContainsFunc(gaps, func(gap Gap) bool {
		return gap.Resource == resource && (gap.namespace == "" || gap.namespace == namespace)
	})
}

// Gap is a need that is not met in one namespace, or cluster-wide. Its Verbs are those that are refused.
type Gap struct {
	Need
	namespace string
}

// Problem names the permission, who needs it and why. The program is the name of the binary.
func (g Gap) Problem(program string) cloud.Problem {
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
