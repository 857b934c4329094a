// Package api is the one place that talks to the Hetzner Cloud API. Read it in this order:
//
//	client.go     how a call is made, and how a list is paged
//	dialect.go    what the API's replies mean
//	actions.go    the writes that end later, and the polls that they share
//	proof.go      when a 404 means that something is gone
//	deletions.go  the project's own record of what was deleted
//	metrics.go    the metrics of Hetzner's own controller
package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

const (
	// Timeout bounds each attempt of a call.
	Timeout     = 30 * time.Second
	largestPage = 50
)

// Config is how to reach the API.
type Config struct {
	// Endpoint ends in the API's version.
	Endpoint *url.URL
	Token    *cloudapi.Token
	// MissingIsDeleted is the operator's word that nothing is moved to another project.
	MissingIsDeleted bool
	// Debug logs every request and reply.
	Debug   bool
	Metrics prometheus.Registerer
	// Leading, unless nil, must agree just before each write is sent.
	Leading func() error
	// Network carries the requests. Nil is HTTP.
	Network http.RoundTripper
}

// Client calls the API. Every failed call returns an error that holds a *cloudapi.Error.
//
// It uses hcloud-go's client and schema, and not its typed methods: those take a 404 for no error,
// take an empty reply for an empty list, and poll each action faster than the rate limit refills.
type Client struct {
	Token   *cloudapi.Token
	Actions *Actions

	DeletedServers, DeletedBalancers *Deletions

	sdk *hcloud.Client
}

// New returns a client. It makes no call.
func New(config Config) (*Client, error) {
	dialect := dialect{basePath: strings.TrimRight(config.Endpoint.Path, "/")}
	metrics, err := newVendorMetrics(config.Metrics, dialect)
	if err != nil {
		return nil, err
	}
	log := cloudapi.NewDebugLog(dialect.Name(), config.Token, "private_key", "certificate")
	transport, err := cloudapi.NewTransport(cloudapi.Config{
		Dialect: dialect, Token: config.Token, Timeout: Timeout, Metrics: config.Metrics,
		Network: config.Network, Leading: config.Leading, Wrap: metrics.instrument,
		MetricNames: cloudapi.MetricNames{
			Requests:         "mooring_hetzner_api_requests_total",
			Duration:         "mooring_hetzner_api_request_duration_seconds",
			ThrottledSeconds: "mooring_hetzner_api_throttled_seconds_total",
			TokenValid:       "mooring_hetzner_token_valid",
		},
		Observe: func(ctx context.Context, exchange cloudapi.Exchange, _ *cloudapi.Error) {
			if config.Debug {
				log.Log(ctx, exchange)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	client := &Client{Token: config.Token, sdk: hcloud.NewClient(
		hcloud.WithEndpoint(config.Endpoint.String()),
		hcloud.WithHTTPClient(&http.Client{Transport: transport}),
		hcloud.WithApplication("mooring-hcloud-ccm", ""),
		// It would repeat a create that timed out.
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
	)}
	client.Actions = newActions(client)
	client.DeletedServers = newDeletions(client, "server", config.MissingIsDeleted)
	client.DeletedBalancers = newDeletions(client, "load_balancer", config.MissingIsDeleted)
	return client, nil
}

// Call makes one call. The body and the reply may be nil.
func (c *Client) Call(ctx context.Context, method, path string, body, reply any) error {
	_, err := c.call(ctx, method, path, body, reply)
	return err
}

func (c *Client) call(ctx context.Context, method, path string, body, reply any) (*hcloud.Response, error) {
	var payload io.Reader
	if body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		payload = bytes.NewReader(encoded)
	}
	request, err := c.sdk.NewRequest(ctx, method, path, payload)
	if err != nil {
		return nil, err
	}
	response, err := c.sdk.Do(request, reply)
	if err != nil && response != nil && response.Response != nil && response.StatusCode == http.StatusNoContent {
		// The SDK fails to decode the empty reply that a delete may get.
		return response, nil
	}
	return response, err
}

// Get reads one object of a collection such as "servers".
func Get[T any](ctx context.Context, c *Client, collection string, id int64) (*T, error) {
	var reply map[string]*T
	if err := c.Call(ctx, http.MethodGet, fmt.Sprintf("/%s/%d", collection, id), nil, &reply); err != nil {
		return nil, err
	}
	if object := reply[strings.TrimSuffix(collection, "s")]; object != nil {
		return object, nil
	}
	return nil, Foreign("GET /" + collection + "/{id}")
}

// List reads every page of a collection. A delete between two pages can hide another
// item, and the API may not state a total, so absence from a list proves nothing.
func List[T any](ctx context.Context, c *Client, collection string, query url.Values) ([]T, error) {
	var all []T
	for number, more := 1, true; more; number++ {
		items, hasNext, err := page[T](ctx, c, collection, query, number)
		if err != nil {
			return nil, err
		}
		all, more = append(all, items...), hasNext
	}
	return all, nil
}

func page[T any](
	ctx context.Context, c *Client, collection string, query url.Values, number int,
) (items []T, hasNext bool, _ error) {
	paged := url.Values{"page": {strconv.Itoa(number)}, "per_page": {strconv.Itoa(largestPage)}}
	for name, values := range query {
		paged[name] = values
	}
	var reply map[string]json.RawMessage
	response, err := c.call(ctx, http.MethodGet, "/"+collection+"?"+paged.Encode(), nil, &reply)
	if err != nil {
		return nil, false, err
	}
	field := collection[strings.LastIndex(collection, "/")+1:]
	if json.Unmarshal(reply[field], &items) != nil {
		return nil, false, Foreign("GET /" + collection)
	}
	pagination := response.Meta.Pagination
	if pagination == nil && len(items) >= largestPage && !query.Has("id") {
		// More may follow, and nothing says so.
		return nil, false, Foreign("GET /" + collection)
	}
	return items, pagination != nil && pagination.NextPage > number, nil
}

// Foreign is the error for a success that lacks what was asked for.
func Foreign(operation string) error {
	return cloudapi.BadReply(dialect{}, cloudapi.Foreign, operation)
}
