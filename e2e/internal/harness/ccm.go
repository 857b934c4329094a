package harness

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/metrics/testutil"
)

// CCM is one run of the binary.
type CCM struct {
	*process
	install *Install
	env     *Env
	args    []string
	vars    map[string]string
	url     string
	client  *http.Client
	// mayExit is set once the scenario has asked for, or waited for, the end of the process.
	mayExit bool
}

// Start installs the chart with its default values, unless it has already, and starts the binary.
func (e *Env) Start(args ...string) *CCM {
	e.t.Helper()
	if e.defaultInstall == nil {
		e.defaultInstall = e.Install()
	}
	return e.defaultInstall.Start(args...)
}

// Start runs the binary with the chart's arguments, then Env.Args, then args; the last
// mention of a flag wins. It returns at once, since the process may be meant to fail.
func (in *Install) Start(args ...string) *CCM {
	in.env.t.Helper()
	vars := in.runtimeVars()
	maps.Copy(vars, in.env.Vars)
	return in.start(slices.Concat(in.env.Args, args), vars)
}

// runtimeVars returns the chart's settings for Go's runtime, on which the benchmark's memory and CPU time depend.
func (in *Install) runtimeVars() map[string]string {
	vars := map[string]string{}
	for _, variable := range in.Pod.Containers[0].Env {
		if strings.HasPrefix(variable.Name, "GO") && variable.Value != "" {
			vars[variable.Name] = variable.Value
		}
	}
	return vars
}

func (in *Install) start(args []string, vars map[string]string) *CCM {
	e := in.env
	e.t.Helper()
	port, err := e.suite.freePort()
	e.Must(err)
	cmd := e.command(vars, slices.Concat(in.Pod.Containers[0].Args, []string{
		// What a pod would get from its surroundings.
		"--kubeconfig=" + in.kubeconfig,
		"--authentication-kubeconfig=" + in.kubeconfig,
		"--authorization-kubeconfig=" + in.kubeconfig,
		"--bind-address=127.0.0.1", "--secure-port=" + port,
		// Making a certificate is slow under the race detector.
		"--tls-cert-file=" + e.plane.path("tls.crt"), "--tls-private-key-file=" + e.plane.path("tls.key"),
	}, args))

	trust, err := rest.TLSConfigFor(e.plane.admin)
	e.Must(err)
	c := &CCM{
		install: in, env: e, args: args, vars: vars, url: "https://127.0.0.1:" + port,
		client: &http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: trust}},
	}
	c.process, err = startProcess(cmd, e.tempFile("linode-ccm.log"))
	e.Must(err)
	e.runs = append(e.runs, c)
	return c
}

// command inherits no variable, so that a developer's own token or API URL is never used.
func (e *Env) command(vars map[string]string, args []string) *exec.Cmd {
	cmd := exec.Command(e.Binary, args...)
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	for name, value := range vars {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// Exec runs the binary to its end with these arguments alone, as from a shell.
func (e *Env) Exec(args ...string) (output string, exitCode int) {
	e.t.Helper()
	child, err := startProcess(e.command(e.Vars, args), e.tempFile("linode-ccm.log"))
	e.Must(err)
	c := &CCM{process: child, env: e, mayExit: true}
	e.runs = append(e.runs, c)
	exitCode = c.WaitExit()
	return c.Log(), exitCode
}

// Kill sends SIGKILL. The lease stays held until it expires.
func (c *CCM) Kill() {
	c.mayExit = true
	c.kill()
}

// Stop sends SIGTERM and returns the exit code.
func (c *CCM) Stop() int {
	c.env.t.Helper()
	c.env.Must(c.cmd.Process.Signal(syscall.SIGTERM))
	return c.WaitExit()
}

// Restart kills the process if it runs, and starts it again with the same
// settings plus args. It removes the leases, to save waiting for them to expire.
func (c *CCM) Restart(args ...string) *CCM {
	e := c.env
	e.t.Helper()
	c.Kill()
	leases := e.Kube.CoordinationV1().Leases
	list, err := leases("").List(e.Ctx, metav1.ListOptions{LabelSelector: notTheAPIServers})
	e.Must(err)
	for _, lease := range list.Items {
		e.Must(leases(lease.Namespace).Delete(e.Ctx, lease.Name, metav1.DeleteOptions{}))
	}
	return c.StartAnother(args...)
}

// StartAnother starts one more process with the same settings plus args.
func (c *CCM) StartAnother(args ...string) *CCM {
	c.env.t.Helper()
	return c.install.start(slices.Concat(c.args, args), c.vars)
}

// WaitExit waits for the process to end, and returns its exit code.
func (c *CCM) WaitExit() int {
	c.env.t.Helper()
	c.mayExit = true
	c.env.Until("the binary exits", func() bool { return !c.running() })
	return c.cmd.ProcessState.ExitCode()
}

// PID is the process's ID.
func (c *CCM) PID() int { return c.cmd.Process.Pid }

// LogPath is the file that Log reads.
func (c *CCM) LogPath() string { return c.logPath }

// Log returns all that the process has printed.
func (c *CCM) Log() string { return c.log() }

// WaitLog waits for a line that holds every part, and returns it.
func (c *CCM) WaitLog(parts ...string) (line string) {
	c.env.t.Helper()
	c.env.Until(fmt.Sprintf("a log line holds %q", parts), func() bool {
		for line = range strings.Lines(c.Log()) {
			if containsAll(line, parts) {
				return true
			}
		}
		return false
	})
	return line
}

// Get reads a path on the secure port, as a user who may read metrics.
func (c *CCM) Get(path string) (string, error) {
	request, err := http.NewRequestWithContext(c.env.Ctx, http.MethodGet, c.url+path, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+c.env.plane.scraperToken)
	response, err := c.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}

// WaitReady waits until /readyz answers 200.
func (c *CCM) WaitReady() *CCM {
	c.env.t.Helper()
	c.env.Eventually(func() error {
		_, err := c.Get("/readyz")
		return err
	})
	return c
}

// Metric sums the series of a metric that have all the labels, each written name=value.
func (c *CCM) Metric(name string, labels ...string) (sum float64) {
	c.env.t.Helper()
	var text string
	c.env.Eventually(func() (err error) {
		text, err = c.Get("/metrics")
		return err
	})
	c.env.checkNoSecret("the metrics", text)
	metrics := testutil.NewMetrics()
	c.env.Must(testutil.ParseMetrics(text, &metrics))
	for _, sample := range metrics[name] {
		if !slices.ContainsFunc(labels, func(label string) bool {
			key, value, _ := strings.Cut(label, "=")
			return string(sample.Metric[testutil.LabelName(key)]) != value
		}) {
			sum += float64(sample.Value)
		}
	}
	return sum
}

// WaitMetric waits until Metric is above zero.
func (c *CCM) WaitMetric(name string, labels ...string) {
	c.env.t.Helper()
	c.env.Until(fmt.Sprintf("the metric %s%v is above zero", name, labels), func() bool { return c.Metric(name, labels...) > 0 })
}

// died reports an end that the scenario did not ask for.
func (c *CCM) died() error {
	if c.mayExit || c.running() {
		return nil
	}
	return fmt.Errorf("linode-ccm %w (%s)", errExited, c.cmd.ProcessState)
}

// finish ends the process and checks what holds for every run.
func (c *CCM) finish() {
	err := c.died()
	c.Kill()
	log := c.Log()
	for _, sign := range []string{"WARNING: DATA RACE", "Observed a panic", "\npanic: ", "fatal error: "} {
		if at := strings.Index(log, sign); at >= 0 {
			err = errors.Join(err, errors.New(log[at:min(len(log), at+6000)]))
		}
	}
	if err != nil {
		c.env.t.Errorf("%v", err)
	}
	c.env.checkNoSecret("the log", log)
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}
