package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// startRegistry starts a registry that anyone may read, and returns a DOCKER_CONFIG with the password for writing.
func startRegistry(t *testing.T) (host, dockerConfig string) {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "open" && (r.Method != http.MethodGet || r.URL.Path == "/v2/") {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	host, dockerConfig = server.Listener.Addr().String(), t.TempDir()
	login := fmt.Appendf(nil, `{"auths": {%q: {"username": "release", "password": "open"}}}`, host)
	require.NoError(t, os.WriteFile(filepath.Join(dockerConfig, "config.json"), login, 0o600))
	return host, dockerConfig
}

// pullAndUnpack returns the image's configuration, and a directory with its files.
func pullAndUnpack(t *testing.T, reference string) (config v1.Config, root string) {
	parsed, err := name.ParseReference(reference)
	require.NoError(t, err)
	image, err := remote.Image(parsed, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	require.NoError(t, err)
	file, err := image.ConfigFile()
	require.NoError(t, err)

	root = t.TempDir()
	require.NoError(t, os.Chmod(root, 0o755))
	tar := exec.Command("tar", "-xpf", "-", "-C", root)
	tar.Stdin = mutate.Extract(image)
	out, err := tar.CombinedOutput()
	require.NoError(t, err, string(out))
	require.NoError(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			assert.Equal(t, info.Mode()>>6&0o5, info.Mode()&0o5, "any user may read and run what root may: %s", path)
		}
		return err
	}))
	return file.Config, root
}

func checkDockerfileAgrees(t *testing.T, config v1.Config) {
	dockerfile, err := os.ReadFile(suite.Path("Dockerfile"))
	require.NoError(t, err)
	require.Equal(t, []string{"/linode-ccm"}, config.Entrypoint)
	stage := func(provider, program string) string {
		return fmt.Sprintf(" AS %[2]s\nCOPY --from=%[1]s /src/bin/%[2]s /%[2]s\nUSER %[3]s\nENTRYPOINT [\"/%[2]s\"]\n",
			provider, program, config.User)
	}
	assert.Contains(t, string(dockerfile), stage("hetzner", "hcloud-ccm"))
	assert.Regexp(t, regexp.QuoteMeta(stage("linode", "linode-ccm"))+"$", string(dockerfile), "the last stage is the default")
}

// startImage runs the unpacked image under the chart. Only root can confine it to the image's files and become
// its user. Anyone else runs the same binary as themselves, and is given a kubeconfig and the path of the CA roots.
func startImage(t *testing.T, e *h.Env, config v1.Config, root string) *h.CCM {
	// The API is served over TLS, with a certificate that is trusted only if the image's roots are read.
	simulator, err := url.Parse(e.Vars["LINODE_URL"])
	e.Must(err)
	api := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(simulator))
	t.Cleanup(api.Close)
	e.Vars["LINODE_URL"] = api.URL
	rootsPath := filepath.Join(root, "etc/ssl/certs/ca-certificates.crt")
	roots, err := os.OpenFile(rootsPath, os.O_APPEND|os.O_WRONLY, 0)
	e.Must(err)
	e.Must(pem.Encode(roots, &pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw}))
	e.Must(roots.Close())

	in := e.InstallValues("", "--set", "region="+linodetest.Region, "--set-literal", "apiToken="+e.Sim.Token())
	user, group := uint32(*in.Pod.SecurityContext.RunAsUser), uint32(*in.Pod.SecurityContext.RunAsGroup)
	require.Equal(t, fmt.Sprintf("%d:%d", user, group), config.User, "the chart and the image name one user")
	require.NotZero(t, user)

	if os.Geteuid() != 0 {
		t.Log("not root: the image's binary runs as this user, and can see this machine's files")
		e.Binary, e.Vars["SSL_CERT_FILE"] = filepath.Join(root, config.Entrypoint[0]), rootsPath
		return in.StartAsPod()
	}
	ccm := in.StartInImage(root, config.Entrypoint[0], user, group)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", ccm.PID()))
	e.Must(err)
	assert.Contains(t, string(status), fmt.Sprintf("Uid:\t%d\t%[1]d", user))
	return ccm
}
