package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// Env is one scenario's world. Its methods fail the scenario rather than return
// errors, so call them only from the scenario's own goroutine.
type Env struct {
	Ctx context.Context
	// Kube is the administrator's client.
	Kube kubernetes.Interface
	// Sim is the Linode API, with one empty account.
	Sim *linodetest.Server
	// Binary is what later starts run. It begins as the suite's.
	Binary string
	// Args and Vars are given to each later start of the binary. They begin with
	// what points it at the simulator, and what shortens its periods.
	Args []string
	Vars map[string]string

	t     T
	suite *Suite
	plane *controlPlane
	dir   string
	// patience bounds each wait.
	patience time.Duration

	defaultInstall *Install
	runs           []*CCM
	secrets        []string

	began          time.Time
	auditOffset    int64
	mayBeForbidden []string
}

// NewEnv borrows an empty control plane and starts a simulator. When the scenario
// ends, it fails it for a crash, a data race, a leaked secret or a Forbidden.
func (s *Suite) NewEnv(t T) *Env {
	t.Helper()
	return s.newEnv(t, ServiceRangeIPv4, (*Env).startSimulator)
}

// NewDualStackEnv is NewEnv with a control plane whose Services may have IPv4, IPv6 or both.
func (s *Suite) NewDualStackEnv(t T) *Env {
	t.Helper()
	return s.newEnv(t, ServiceRangeIPv4+","+ServiceRangeIPv6, (*Env).startSimulator)
}

func (s *Suite) newEnv(t T, serviceRanges string, startCloud func(*Env)) *Env {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	e := &Env{
		Ctx: ctx, t: t, suite: s, Binary: s.binary, patience: patience,
		Args: []string{
			"--node-monitor-period=300ms",
			"--node-status-update-frequency=1s",
			"--node-unknown-retry-period=500ms",
			"--service-recheck-period=500ms",
			"--backend-drain-period=0",
			"--service-health-period=0",
		},
		Vars: map[string]string{
			"LINODE_INSTANCE_CACHE_TTL":          "1",
			"LINODE_API_TOKEN_CACHE_TTL_SECONDS": "1",
		},
	}

	var err error
	e.dir, err = os.MkdirTemp("", "linode-ccm-e2e-")
	e.Must(err)
	t.Cleanup(func() { e.Must(os.RemoveAll(e.dir)) })

	if s.OwnClusters {
		startCloud(e)
		return e
	}
	e.plane, err = s.borrow(serviceRanges)
	e.Must(err)
	t.Cleanup(func() { e.Must(s.giveBack(e.plane)) })
	e.Kube = e.plane.client
	audit, err := os.Stat(e.plane.path("audit.log"))
	e.Must(err)
	e.began, e.auditOffset = time.Now(), audit.Size()

	startCloud(e)
	t.Cleanup(e.finish)
	return e
}

func (e *Env) finish() {
	for _, run := range e.runs {
		run.finish()
	}
	e.checkAudit()
	events := e.describeEvents()
	e.checkNoSecret("an Event", events)
	if !e.t.Failed() {
		return
	}
	for i, run := range e.runs {
		e.t.Logf("the end of the log of run %d:\n%s", i+1, run.tail())
	}
	e.t.Logf("the last Events:\n%s", lastLines(events))
}

// Kubeconfig returns the path of the administrator's kubeconfig.
func (e *Env) Kubeconfig() string { return e.plane.path("admin.kubeconfig") }

// Must fails the scenario on an error.
func (e *Env) Must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("%v", err)
	}
}

// Eventually polls until check returns nil. It gives up at once if the binary has died.
func (e *Env) Eventually(check func() error) {
	e.t.Helper()
	err := pollFor(e.patience, func() error {
		err := check()
		if err != nil {
			for _, run := range e.runs {
				err = errors.Join(err, run.died())
			}
		}
		return err
	})
	if err != nil {
		e.t.Fatalf("gave up waiting: %v", err)
	}
}

// Until polls until holds returns true. The claim completes "waiting until".
func (e *Env) Until(claim string, holds func() bool) {
	e.t.Helper()
	e.Eventually(func() error {
		if !holds() {
			return fmt.Errorf("until %s", claim)
		}
		return nil
	})
}

// Secret marks text that must not show in the binary's log, its metrics or an Event.
func (e *Env) Secret(text string) {
	if text = strings.TrimSpace(text); text != "" {
		e.secrets = append(e.secrets, text)
	}
}

func (e *Env) checkNoSecret(where, text string) {
	for _, secret := range e.secrets {
		if strings.Contains(text, secret) {
			e.t.Errorf("%s shows the secret %q", where, secret)
		}
	}
}

// UseToken gives later starts the token in LINODE_API_TOKEN.
func (e *Env) UseToken(token string) {
	e.Secret(token)
	e.Vars["LINODE_API_TOKEN"] = token
}

// WriteTokenFile gives later starts LINODE_API_TOKEN_FILE, and replaces that file in one
// step, as a kubelet does. A process that was started with it sees the new token.
func (e *Env) WriteTokenFile(token string) {
	e.t.Helper()
	e.Secret(token)
	path := filepath.Join(e.dir, "api-token")
	e.Must(os.WriteFile(path+".new", []byte(token), 0o600))
	e.Must(os.Rename(path+".new", path))
	e.Vars["LINODE_API_TOKEN_FILE"] = path
}

// tempFile returns the path of a new, empty file that lasts as long as the scenario.
func (e *Env) tempFile(name string) string {
	e.t.Helper()
	file, err := os.CreateTemp(e.dir, "*-"+name)
	e.Must(err)
	e.Must(file.Close())
	return file.Name()
}

func untilNoConflict() wait.Backoff {
	return wait.Backoff{Steps: 50, Duration: 10 * time.Millisecond, Jitter: 1}
}
