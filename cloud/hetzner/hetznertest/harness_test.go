package hetznertest_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

type object = map[string]any

// world is a simulator in a bubble of fake time, with the real SDK as its client.
type world struct {
	*hetznertest.Simulator
	t   *testing.T
	api *hcloud.Client
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{Simulator: hetznertest.New(), t: t}
		defer w.Close()
		w.api = w.client(w.Token())
		test(w)
	})
}

func (w *world) client(token string) *hcloud.Client {
	return hcloud.NewClient(hcloud.WithToken(token), hcloud.WithEndpoint("http://hetzner.invalid/v1"),
		hcloud.WithHTTPClient(&http.Client{Transport: w}), hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}))
}

// balancer makes one by hand, with a TCP service on port 80.
func (w *world) balancer(fields object) *hcloud.LoadBalancer {
	body := object{"name": fmt.Sprint("lb-", len(w.LoadBalancers())), "load_balancer_type": "lb11", "location": "fsn1",
		"services": []object{{"protocol": "tcp", "listen_port": 80, "destination_port": 30080}}}
	for name, value := range fields {
		body[name] = value
	}
	return &hcloud.LoadBalancer{ID: w.MustDo("POST", "/load_balancers", body).ID()}
}

func (w *world) read(lb *hcloud.LoadBalancer) *hcloud.LoadBalancer {
	return must(w.api.LoadBalancer.GetByID(w.t.Context(), lb.ID))
}

func (w *world) addPort(lb *hcloud.LoadBalancer, port int) (*hcloud.Action, *hcloud.Response, error) {
	return w.api.LoadBalancer.AddService(w.t.Context(), lb,
		hcloud.LoadBalancerAddServiceOpts{Protocol: "tcp", ListenPort: &port, DestinationPort: &port})
}

// robot returns the status and body of a reply.
func (w *world) robot(user, password, path string) string {
	request, err := http.NewRequestWithContext(w.t.Context(), http.MethodGet, "http://robot.invalid"+path, nil)
	require.NoError(w.t, err)
	request.SetBasicAuth(user, password)
	response, err := w.Robot.RoundTrip(request)
	require.NoError(w.t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(w.t, errors.Join(err, response.Body.Close()))
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body)))
}

func must[T any](value T, _ *hcloud.Response, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// codeOf is the error code of an SDK call, or empty for a success.
func codeOf[T any](_ T, _ *hcloud.Response, err error) string {
	if refused, ok := errors.AsType[hcloud.Error](err); ok {
		return string(refused.Code)
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

// codeByHand is the error code of a request by hand, or empty for a success.
func codeByHand(_ hetznertest.Result, err error) string {
	if refused, ok := errors.AsType[*hetznertest.Error](err); ok {
		return refused.Code
	}
	if err != nil {
		return err.Error()
	}
	return ""
}
