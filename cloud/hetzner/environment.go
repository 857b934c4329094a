package hetzner

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/annotation"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/api"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/robot"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/server"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
	"github.com/mooring-ccm/mooring/internal/textfile"
	"github.com/mooring-ccm/mooring/internal/words"
)

// settings declares the variables that name no file and no server, as a table of annotations does its keys.
func settings() []annotation.Key {
	boolean := annotation.Bool()
	return []annotation.Key{
		{Name: "HCLOUD_NETWORK", Kind: annotation.Text(),
			Help: "The name or ID of the private network. Nodes get their InternalIP from it, and load balancers join it."},
		{Name: "HCLOUD_NETWORK_ROUTES_ENABLED", Kind: boolean, Default: "true",
			Help: "Routes each Node's pod range in that network. It needs `--cluster-cidr`."},
		{Name: "HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK", Kind: boolean, Default: "false",
			Help: "Turns off the Warning that the controller's own server is not in that network."},
		{Name: "HCLOUD_INSTANCES_ADDRESS_FAMILY", Kind: annotation.OneOf("ipv4", "ipv6", "dualstack"), Default: "ipv4",
			Help: "The families of a Node's external addresses."},
		{Name: "HCLOUD_INSTANCES_ZONE_LABEL_ENABLED", Kind: boolean, Default: "true",
			Help: "Gives cloud servers' Nodes a zone."},
		{Name: "HCLOUD_SERVER_CACHE_MAX_AGE", Kind: duration(), Default: "10s",
			Help: "How often servers are listed while a Node is new or has just stopped being ready."},
		{Name: "HCLOUD_SERVER_CACHE_MODE", Kind: annotation.OneOf("all", "one", "off"), Default: "all",
			Help: "It has no effect: one list always serves every Node."},
		{Name: "HCLOUD_LOAD_BALANCERS_ENABLED", Kind: boolean, Default: "true", Help: "Runs the service controller."},
		{Name: "HCLOUD_METRICS_ENABLED", Kind: boolean, Default: "true",
			Help: "Serves `/metrics` over plain HTTP, with no authentication, beside the secure port."},
		{Name: "HCLOUD_METRICS_ADDRESS", Kind: listenAddress(), Default: ":8233", Help: "Where it does so."},
		{Name: "HCLOUD_DEBUG", Kind: boolean, Default: "false",
			Help: "Logs every call and reply, less tokens, certificates and keys."},
		{Name: "ROBOT_ENABLED", Kind: boolean, Default: "false", Help: "Serves Robot servers too. It rules out routes."},
		{Name: "ROBOT_CACHE_TIMEOUT", Kind: duration(), Default: "5m", Help: "How long a list of Robot servers is used."},
		{Name: "ROBOT_RATE_LIMIT_WAIT_TIME", Kind: duration(), Default: "5m",
			Help: "The pause after Robot has throttled a call."},
		{Name: "ROBOT_FORWARD_INTERNAL_IPS", Kind: boolean, Default: "true",
			Help: "Keeps the InternalIP that a Robot server's kubelet reports."},
	}
}

// duration takes zero for "not set".
func duration() annotation.Kind {
	const pattern = `[+-]?0|(?-i:[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)`
	return annotation.Kind{Allowed: "a duration such as 30s", Pattern: pattern, Forbidden: ",", Parse: func(text string) (any, bool) {
		parsed, err := time.ParseDuration(text)
		if parsed == 0 {
			return nil, err == nil
		}
		return parsed, parsed > 0
	}}
}

func listenAddress() annotation.Kind {
	const pattern = `([^:]*|\[.*\]):[+]?0*([1-5]?[0-9]{1,4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])`
	return annotation.Kind{Allowed: "an address such as :8233", Pattern: pattern, Parse: func(text string) (any, bool) {
		_, port, _ := net.SplitHostPort(text)
		_, ok := annotation.Int(0, 65535).Parse(port)
		return text, ok
	}}
}

// Variables implements cloud.VariableUser.
func (*provider) Variables() cloud.Variables {
	variables := cloud.Variables{Settings: spec.Variables(), Endpoints: []string{"HCLOUD_ENDPOINT", "ROBOT_ENDPOINT"}}
	for _, key := range settings() {
		variables.Settings = append(variables.Settings, key.Name)
	}
	for _, name := range []string{"HCLOUD_TOKEN", "ROBOT_USER", "ROBOT_PASSWORD"} {
		credential := cloud.Credential{Variable: name, FileVariable: name + "_FILE", VariableWins: true}
		variables.Credentials = append(variables.Credentials, credential)
	}
	return variables
}

// variables holds each setting's value, or its default, and gathers every error.
type variables struct {
	values map[string]any
	errs   []error
}

// getenv drops the byte order mark of a Secret that was made from a file.
func getenv(name string) string {
	return strings.TrimSpace(strings.TrimPrefix(os.Getenv(name), "\ufeff"))
}

func readVariables() *variables {
	v := &variables{values: map[string]any{}}
	for _, key := range settings() {
		text := cmp.Or(getenv(key.Name), key.Default)
		value, ok := key.Kind.Parse(text)
		if !ok {
			v.fail("%s", words.BadValue(key.Name, text, key.Kind.Allowed))
		}
		if !ok || value == nil {
			value, _ = key.Kind.Parse(key.Default)
		}
		v.values[key.Name] = value
	}
	return v
}

func (v *variables) fail(format string, args ...any) {
	v.errs = append(v.errs, fmt.Errorf(format, args...))
}

func (v *variables) on(name string) bool                { return v.values[name].(bool) }
func (v *variables) text(name string) string            { return v.values[name].(string) }
func (v *variables) duration(name string) time.Duration { return v.values[name].(time.Duration) }

// environment is what the HCLOUD_ and ROBOT_ variables say.
type environment struct {
	api api.Config
	// robot is nil without a login. Robot servers can be targets even so, if robotEnabled.
	robot        *robot.Config
	robotEnabled bool

	network       string
	checkAttached bool
	servers       server.Options
	serverMaxAge  time.Duration
	parser        spec.Parser
	metrics       string
}

func readEnvironment() (environment, error) {
	v := readVariables()
	family := v.text("HCLOUD_INSTANCES_ADDRESS_FAMILY")
	env := environment{
		api: api.Config{
			Token: v.token(), Endpoint: v.endpoint("HCLOUD_ENDPOINT", "https://api.hetzner.cloud/v1"),
			Debug: v.on("HCLOUD_DEBUG"),
		},
		robotEnabled: v.on("ROBOT_ENABLED"),
		network:      v.text("HCLOUD_NETWORK"), checkAttached: !v.on("HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK"),
		servers: server.Options{
			IPv4: family != "ipv6", IPv6: family != "ipv4",
			ZoneLabel: v.on("HCLOUD_INSTANCES_ZONE_LABEL_ENABLED"), ForwardInternalIPs: v.on("ROBOT_FORWARD_INTERNAL_IPS"),
		},
		serverMaxAge: v.duration("HCLOUD_SERVER_CACHE_MAX_AGE"),
	}
	if env.robotEnabled {
		env.robot = v.robot()
	}
	if v.on("HCLOUD_METRICS_ENABLED") {
		env.metrics = v.text("HCLOUD_METRICS_ADDRESS")
	}
	var err error
	env.parser, err = spec.NewParser(getenv)
	env.parser.Installed, env.parser.InNetwork = true, env.network != ""
	return env, errors.Join(append(v.errs, err)...)
}

// token prefers the variable, as Hetzner's controller does. A file is read again every minute.
func (v *variables) token() *cloudapi.Token {
	const usualLength = 64
	text, file := getenv("HCLOUD_TOKEN"), getenv("HCLOUD_TOKEN_FILE")
	var token *cloudapi.Token
	var err error
	switch {
	case text != "":
		if token, err = cloudapi.FixedToken(text); err != nil {
			v.fail("HCLOUD_TOKEN: %w", err)
		} else if len(text) != usualLength {
			klog.InfoS("HCLOUD_TOKEN is used, but a token usually has 64 characters", "length", len(text))
		}
	case file != "":
		if token, err = cloudapi.FileToken(file, time.Minute); err != nil {
			v.fail("HCLOUD_TOKEN_FILE: %w", err)
		}
	default:
		v.fail("there is no API token: set HCLOUD_TOKEN, or HCLOUD_TOKEN_FILE to a file that holds one")
	}
	return token
}

func (v *variables) robot() *robot.Config {
	config := &robot.Config{
		Endpoint: v.endpoint("ROBOT_ENDPOINT", "https://robot-ws.your-server.de"),
		User:     v.secret("ROBOT_USER"), Password: v.secret("ROBOT_PASSWORD"),
		MaxAge: v.duration("ROBOT_CACHE_TIMEOUT"), ThrottlePause: v.duration("ROBOT_RATE_LIMIT_WAIT_TIME"),
	}
	if (config.User == "") != (config.Password == "") {
		v.fail("only one of ROBOT_USER and ROBOT_PASSWORD is set, or the other's file is empty: set both, or neither")
	}
	if config.User == "" {
		return nil
	}
	return config
}

func (v *variables) secret(name string) string {
	file := getenv(name + "_FILE")
	if getenv(name) != "" || file == "" {
		return getenv(name)
	}
	content, err := textfile.Read(file)
	if err != nil {
		v.fail("%s_FILE: %w", name, err)
	}
	return strings.TrimSpace(content)
}

// endpoint never quotes a bad value, which may hold a password.
func (v *variables) endpoint(name, standard string) *url.URL {
	parsed, err := url.Parse(strings.TrimRight(cmp.Or(getenv(name), standard), "/"))
	isHTTP := err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http")
	if !isHTTP || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" {
		v.fail("%s is not a URL such as %s", name, standard)
	}
	return parsed
}

// RoutesOffBy returns the variable that turns the route controller off, or "".
func RoutesOffBy() string {
	switch v := readVariables(); {
	case v.text("HCLOUD_NETWORK") == "":
		return "the lack of HCLOUD_NETWORK"
	case !v.on("HCLOUD_NETWORK_ROUTES_ENABLED"):
		return "HCLOUD_NETWORK_ROUTES_ENABLED=false"
	}
	return ""
}

// LoadBalancersOffBy returns the variable that turns the service controller off, or "".
func LoadBalancersOffBy() string {
	if !readVariables().on("HCLOUD_LOAD_BALANCERS_ENABLED") {
		return "HCLOUD_LOAD_BALANCERS_ENABLED=false"
	}
	return ""
}
