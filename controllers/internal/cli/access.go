package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const (
	// An API server that has just started refuses everyone for a moment, so one review proves little.
	reviewAttempts = 3
	reviewPause    = 2 * time.Second
	reviewTimeout  = 10 * time.Second
)

// access keeps the program from running without the permissions that it needs.
type access struct {
	program, host string
	client        kubernetes.Interface
	needs         []need
	// turnedDown holds the optional permissions that were missing at start-up.
	turnedDown []gap

	forbidden chan struct{}
	lacking   atomic.Bool
}

func newAccess(program string, kubeconfig *rest.Config, needs []need) (*access, error) {
	config := rest.CopyConfig(kubeconfig)
	config.Timeout = reviewTimeout
	client, err := kubernetes.NewForConfig(config)
	return &access{program: program, host: config.Host, client: client, needs: needs, forbidden: make(chan struct{}, 1)}, err
}

// check is the start-up review. It fails if a required permission is missing.
func (a *access) check(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		gaps, err := review(ctx, a.client, a.needs)
		switch {
		case err == nil:
			a.turnedDown = gaps
			return a.refusal(gaps)
		case attempt == reviewAttempts && apierrors.IsForbidden(err):
			klog.ErrorS(err, "Permissions cannot be reviewed, so a missing one will show only when it is used")
			return nil
		case attempt == reviewAttempts:
			return a.explain(err)
		}
		klog.ErrorS(a.explain(err), "Trying again")
		if !pause(ctx, reviewPause) {
			return ctx.Err()
		}
	}
}

func (a *access) explain(err error) error {
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return fmt.Errorf("reviewing permissions at %s: %w", a.host, err)
	}
	return fmt.Errorf("the Kubernetes API server at %s cannot be reached: %w. Fix: where kube-proxy or the CNI does not run yet, "+
		"set the chart's k8sServiceHost and k8sServicePort (KUBERNETES_SERVICE_HOST and _PORT) to the API server's own address", a.host, err)
}

// refusal lists the required permissions among the gaps, or is nil.
func (a *access) refusal(gaps []gap) error {
	var causes, fix string
	for _, missing := range gaps {
		if problem := missing.problem(a.program); !missing.Optional {
			causes, fix = causes+problem.Cause+"\n", problem.Fix
		}
	}
	if causes == "" {
		return nil
	}
	return fmt.Errorf("permissions are missing:\n%sFix: %s, or turn off what needs them", causes, fix)
}

func (a *access) denied(resource, namespace string) bool {
	return slices.ContainsFunc(a.turnedDown, func(missing gap) bool {
		return missing.Resource == resource && (missing.namespace == "" || missing.namespace == namespace)
	})
}

// watch reviews again after each Forbidden, and fails once a required permission is lost for good.
// An informer would otherwise retry for ever, and the controllers would act on a cache that has stopped.
func (a *access) watch(ctx context.Context) error {
	required := slices.DeleteFunc(slices.Clone(a.needs), func(n need) bool { return n.Optional })
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-a.forbidden:
		}
		for attempt := 1; ; attempt++ {
			gaps, _ := review(ctx, a.client, required) // If it fails, the next Forbidden brings another.
			a.lacking.Store(len(gaps) > 0)
			if len(gaps) > 0 && attempt == reviewAttempts {
				return a.refusal(gaps)
			}
			if !pause(ctx, reviewPause) || len(gaps) == 0 {
				break
			}
		}
	}
}

func (a *access) ready(*http.Request) error {
	if a.lacking.Load() {
		return errors.New("a permission has been taken away")
	}
	return nil
}

// observe wraps a client's transport, so that watch hears of each Forbidden.
func (a *access) observe(next http.RoundTripper) http.RoundTripper {
	return forbiddenObserver{next, a.forbidden}
}

type forbiddenObserver struct {
	next      http.RoundTripper
	forbidden chan<- struct{}
}

func (o forbiddenObserver) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusForbidden {
		select {
		case o.forbidden <- struct{}{}:
		default:
		}
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport to cancel a request.
func (o forbiddenObserver) WrappedRoundTripper() http.RoundTripper { return o.next }

// pause returns false if stopped first.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
