package linodetest_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/linode/linodego/v2"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

type object = map[string]any

// world is a running simulator with one Linode that can be a backend.
type world struct {
	*linodetest.Server
	t      *testing.T
	api    *linodego.Client
	worker linodetest.Linode
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{Server: linodetest.New(), t: t}
	t.Cleanup(w.Close)
	w.api = w.client(w.Token())
	w.worker = w.AddLinode(linodetest.Linode{Label: "worker", PrivateIPv4: linodetest.Auto})
	return w
}

func (w *world) client(token string) *linodego.Client {
	client, err := linodego.NewClient(&http.Client{Transport: &http.Transport{}})
	require.NoError(w.t, err)
	client.SetBaseURL(w.Start())
	client.SetAPIVersion("v4beta")
	client.SetToken(token)
	return &client
}

type response struct {
	status int
	header http.Header
	body   string
}

// send makes one request with no retries, for what linodego would hide.
func (w *world) send(token, method, path, body string) (response, error) {
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.Start()+"/v4"+path, strings.NewReader(body))
	if err != nil {
		return response{}, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close = true
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return response{}, err
	}
	text, err := io.ReadAll(reply.Body)
	return response{reply.StatusCode, reply.Header, string(text)}, errors.Join(err, reply.Body.Close())
}

func (w *world) get(token, path string) response {
	w.t.Helper()
	reply, err := w.send(token, http.MethodGet, path, "")
	require.NoError(w.t, err)
	return reply
}

func (w *world) backend(port int) linodego.NodeBalancerNodeCreateOptions {
	return linodego.NodeBalancerNodeCreateOptions{Label: "worker", Address: fmt.Sprintf("%s:%d", w.worker.PrivateIPv4, port)}
}

// nodeBalancer makes one by hand, with TCP port 80.
func (w *world) nodeBalancer() linodetest.NodeBalancer {
	id := w.MustDo("POST", "/nodebalancers", object{
		"region":  linodetest.Region,
		"configs": []object{{"port": 80, "protocol": "tcp", "nodes": []any{w.backend(30080)}}},
	}).ID()
	nb, _ := w.NodeBalancer(id)
	return nb
}

// refusedFields lists the fields that a 400 names; none for a success.
func refusedFields(t *testing.T, err error) []string {
	t.Helper()
	if err == nil {
		return nil
	}
	var refusal *linodetest.Error
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, http.StatusBadRequest, refusal.Status)
	var fields []string
	for _, problem := range refusal.Problems {
		fields = append(fields, problem.Field)
	}
	return fields
}

// must unwraps a call that has to succeed.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
