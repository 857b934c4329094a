package linode

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/internal/textfile"
	"github.com/mooring-ccm/mooring/internal/words"
)

const defaultTokenFile = "/var/run/secrets/linode/api-token" //nolint:gosec // A path, not a credential.

// environment is what the LINODE_ variables say.
type environment struct {
	api            api.Config
	region         string
	externalSubnet netip.Prefix
	hostnameOnly   bool

	instanceTTL, metadataTTL, routesTTL time.Duration
}

// variables reads the environment, collecting every error. An empty variable is an unset one.
type variables struct{ errs []error }

func (*variables) text(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func (v *variables) fail(format string, args ...any) {
	v.errs = append(v.errs, fmt.Errorf(format, args...))
}

var (
	validRegion  = regexp.MustCompile(`^[a-z0-9-]+$`)
	validVersion = regexp.MustCompile(`^v\d[a-z0-9]*$`)
)

func readEnvironment() (environment, error) {
	v := &variables{}
	env := environment{
		region:      strings.ToLower(v.text("LINODE_REGION")),
		instanceTTL: v.seconds("LINODE_INSTANCE_CACHE_TTL", 15),
		routesTTL:   v.seconds("LINODE_ROUTES_CACHE_TTL_SECONDS", 60),
		metadataTTL: v.seconds("LINODE_METADATA_TTL", 300),
	}
	env.api.Token = v.token()
	env.api.URL, env.api.Version = v.endpoint()
	env.api.Timeout = v.seconds("LINODE_REQUEST_TIMEOUT_SECONDS", 120)
	if env.region == "" {
		v.fail("LINODE_REGION is not set: give the region for NodeBalancers, such as us-ord")
	} else if !validRegion.MatchString(env.region) {
		v.fail("LINODE_REGION is not a region's ID, such as us-ord")
	}
	if text := v.text("LINODE_HOSTNAME_ONLY_INGRESS"); text != "" {
		var ok bool
		if env.hostnameOnly, ok = words.Bool(text); !ok {
			v.fail("LINODE_HOSTNAME_ONLY_INGRESS is %q: use true or false", text)
		}
	}
	if v.text("SENTRY_DSN") != "" {
		klog.InfoS("The SENTRY_ variables are ignored: nothing is reported to Sentry")
	}
	var err error
	if file := v.text("LINODE_CA"); file != "" {
		if env.api.RootCAs, err = readRoots(file); err != nil {
			v.fail("LINODE_CA must name a file of certificates in PEM, with line ends of LF or CRLF: %w", err)
		}
	}
	if text := v.text("LINODE_EXTERNAL_SUBNET"); text != "" {
		if env.externalSubnet, err = netip.ParsePrefix(text); err != nil {
			v.fail("LINODE_EXTERNAL_SUBNET is %q, which is not a CIDR such as 172.24.0.0/16", text)
		}
	}
	return env, errors.Join(v.errs...)
}

func readRoots(file string) (*x509.CertPool, error) {
	text, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	return certutil.NewPoolFromBytes([]byte(text))
}

func (v *variables) seconds(name string, standard int) time.Duration {
	text := cmp.Or(v.text(name), strconv.Itoa(standard))
	duration, err := time.ParseDuration(text + "s")
	if _, numberErr := strconv.ParseFloat(text, 64); numberErr != nil {
		duration, err = time.ParseDuration(text)
	}
	if err != nil || duration < 0 {
		v.fail("%s is %q: give a number of seconds", name, text)
	}
	return cmp.Or(duration, time.Duration(standard)*time.Second)
}

// token prefers the file, which can rotate.
func (v *variables) token() *cloudapi.Token {
	named := v.text("LINODE_API_TOKEN_FILE")
	token, fileErr := cloudapi.FileToken(cmp.Or(named, defaultTokenFile), v.seconds("LINODE_API_TOKEN_CACHE_TTL_SECONDS", 60))
	switch fixed := v.text("LINODE_API_TOKEN"); {
	case fileErr == nil:
	case fixed != "":
		var err error
		if token, err = cloudapi.FixedToken(fixed); err != nil {
			v.fail("LINODE_API_TOKEN: %w", err)
		}
	case named == "" && errors.Is(fileErr, fs.ErrNotExist):
		v.fail("there is no API token: set LINODE_API_TOKEN, or LINODE_API_TOKEN_FILE to a file that holds one")
	default:
		v.fail("LINODE_API_TOKEN_FILE: %w", fileErr)
	}
	return token
}

// endpoint accepts a URL with or without its scheme and its version.
func (v *variables) endpoint() (*url.URL, string) {
	text := cmp.Or(v.text("LINODE_URL"), "api.linode.com")
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	version := strings.ToLower(strings.Trim(v.text("LINODE_API_VERSION"), "/"))
	if version != "" && !validVersion.MatchString(version) {
		v.fail("LINODE_API_VERSION is %q: use v4 or v4beta", version)
	}
	parsed, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		v.fail("LINODE_URL is not a URL such as https://api.linode.com")
		return nil, ""
	}
	if parent, last := path.Split(parsed.Path); validVersion.MatchString(last) {
		parsed.Path, version = strings.TrimRight(parent, "/"), last
	}
	return parsed, cmp.Or(version, "v4")
}
