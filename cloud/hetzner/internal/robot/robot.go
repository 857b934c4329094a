// Package robot reads dedicated servers from Hetzner's Robot API, within its limits. It writes nothing.
package robot

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

const (
	// Robot allows 200 lists and 500 reads of a power state an hour, for the whole account.
	listSpacing, powerSpacing = 30 * time.Second, 10 * time.Second
	powerMaxAge               = time.Minute
	// Three failed logins block the address for 10 minutes, and with it every other client on the Node.
	// Nothing says for how long a failure counts, so the third attempt waits for a day.
	pauseAfterFailedLogin, pauseAfterFailedLogins = 15 * time.Minute, 24 * time.Hour
	pauseAfterThrottling                          = 5 * time.Minute
	timeout                                       = 30 * time.Second
)

// Config is how to reach Robot.
type Config struct {
	Endpoint       *url.URL
	User, Password string
	// MaxAge is how long a list is used.
	MaxAge time.Duration
	// ThrottlePause is how long to make no call after Robot has refused one for its rate limit. Zero is 5 minutes.
	ThrottlePause time.Duration
	Metrics       prometheus.Registerer
	// Network carries the requests. Nil is HTTP.
	Network http.RoundTripper
}

// Server is a dedicated server.
type Server struct {
	Number     int64  `json:"server_number"`
	Name       string `json:"server_name"`
	IPv4       string `json:"server_ip"`
	IPv6Net    string `json:"server_ipv6_net"`
	Product    string `json:"product"`
	Datacenter string `json:"dc"`
}

// List is every server that the login sees.
type List struct {
	Servers []Server
	// Read is when the call began.
	Read time.Time
}

// Client makes one call at a time, so that a wrong password costs one failed login.
type Client struct {
	config Config
	http   *http.Client

	mu   sync.Mutex
	list List
	// listTried is when a list was last asked for, and listErr how that failed.
	listTried  time.Time
	listErr    error
	power      map[int64]powerState
	powerTried time.Time
	// Until pausedUntil, every call fails with pauseCause.
	pausedUntil time.Time
	pauseCause  error
}

type powerState struct {
	off  bool
	read time.Time
}

// New returns a client. It makes no call.
func New(config Config) (*Client, error) {
	login, err := cloudapi.FixedToken(base64.StdEncoding.EncodeToString([]byte(config.User + ":" + config.Password)))
	if err != nil {
		return nil, err
	}
	transport, err := cloudapi.NewTransport(cloudapi.Config{
		Dialect: dialect{
			basePath: strings.TrimRight(config.Endpoint.Path, "/"),
			pause:    cmp.Or(config.ThrottlePause, pauseAfterThrottling),
		},
		Token: login, AuthScheme: "Basic", Timeout: timeout, Metrics: config.Metrics, Network: config.Network,
		MetricNames: cloudapi.MetricNames{
			Requests:         "mooring_robot_api_requests_total",
			Duration:         "mooring_robot_api_request_duration_seconds",
			ThrottledSeconds: "mooring_robot_api_throttled_seconds_total",
			TokenValid:       "mooring_robot_login_valid",
		},
	})
	return &Client{config: config, http: &http.Client{Transport: transport}, power: map[int64]powerState{}}, err
}

// Servers returns a list that is no older than Config.MaxAge.
func (c *Client) Servers(ctx context.Context) (List, error) { return c.ServersSince(ctx, time.Time{}) }

// ServersSince is like Servers, but reads the list again if it is older than a moment and the rate limit allows.
func (c *Client) ServersSince(ctx context.Context, moment time.Time) (List, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	suits := !c.list.Read.Before(moment) && time.Since(c.list.Read) <= c.config.MaxAge
	switch {
	case suits:
		return c.list, nil
	case time.Since(c.listTried) >= listSpacing:
		c.listTried = time.Now()
		// The outcome serves other callers too, so this one's cancellation must not spoil it.
		c.listErr = c.readList(context.WithoutCancel(ctx))
	}
	return c.list, c.listErr
}

func (c *Client) readList(ctx context.Context) error {
	var entries []struct {
		Server Server `json:"server"`
	}
	// An account with no servers answers 404.
	if err := c.get(ctx, "/server", &entries); err != nil && !cloudapi.Is(err, cloudapi.NotFound) {
		return cloudapi.Explain(err, "Robot's servers cannot be listed")
	}
	c.list = List{Read: c.listTried}
	for _, entry := range entries {
		c.list.Servers = append(c.list.Servers, entry.Server)
	}
	return nil
}

// PoweredOff returns what Robot last said of a server. It is false where Robot cannot tell, as for some models.
func (c *Client) PoweredOff(ctx context.Context, number int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.power[number].read) < powerMaxAge || time.Since(c.powerTried) < powerSpacing {
		return c.power[number].off
	}
	c.powerTried = time.Now()
	var reply struct {
		Reset struct {
			Status string `json:"operating_status"`
		} `json:"reset"`
	}
	state := powerState{off: c.power[number].off, read: c.powerTried}
	if c.get(ctx, fmt.Sprint("/reset/", number), &reply) == nil {
		state.off = reply.Reset.Status == "shut off"
	}
	c.power[number] = state
	return state.off
}

func (c *Client) get(ctx context.Context, path string, reply any) error {
	if time.Now().Before(c.pausedUntil) {
		return c.pauseCause
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.config.Endpoint.JoinPath(path).String(), nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		c.pauseFor(err)
		return err
	}
	defer func() { _ = response.Body.Close() }()
	c.pauseCause = nil
	return json.NewDecoder(response.Body).Decode(reply)
}

func (c *Client) pauseFor(err error) {
	switch failure, _ := errors.AsType[*cloudapi.Error](err); {
	case cloudapi.Is(err, cloudapi.TokenInvalid) && cloudapi.Is(c.pauseCause, cloudapi.TokenInvalid):
		c.pausedUntil, c.pauseCause = time.Now().Add(pauseAfterFailedLogins), err
	case cloudapi.Is(err, cloudapi.TokenInvalid):
		c.pausedUntil, c.pauseCause = time.Now().Add(pauseAfterFailedLogin), err
	case cloudapi.Is(err, cloudapi.Throttled):
		c.pausedUntil, c.pauseCause = failure.RetryAt, err
	}
}
