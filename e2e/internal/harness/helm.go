package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Path returns the path of a file in the repository.
func (s *Suite) Path(name string) string { return filepath.Join(s.root, name) }

// Template renders the chart, as the release ccm-linode, with a values file and more of Helm's arguments.
func (s *Suite) Template(values string, args ...string) (string, error) {
	return s.TemplateOf(s.Path("deploy/chart"), values, args...)
}

// TemplateOf is Template for the chart in any directory.
func (s *Suite) TemplateOf(chart, values string, args ...string) (string, error) {
	helm := s.tool("helm", append([]string{"template", "ccm-linode", chart, "--values=-"}, args...)...)
	helm.Stdin, helm.Env = strings.NewReader(values), []string{"KUBECONFIG=" + os.DevNull}
	return output(helm)
}

// RBAC runs the binary's rbac command, with no token and no cluster.
func (s *Suite) RBAC(args ...string) (string, error) {
	cmd := exec.Command(s.binary, append([]string{"rbac"}, args...)...)
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	return output(cmd)
}

// Helm runs helm as the administrator.
func (e *Env) Helm(args ...string) string {
	e.t.Helper()
	return e.administer(e.suite.tool("helm", args...))
}

// Kubectl runs kubectl as the administrator.
func (e *Env) Kubectl(args ...string) string {
	e.t.Helper()
	return e.administer(e.suite.tool("kubectl", args...))
}

// administer inherits no variable, so that a developer's own cluster is never touched.
func (e *Env) administer(cmd *exec.Cmd) string {
	e.t.Helper()
	cmd.Env = []string{"HOME=" + e.dir, "KUBECONFIG=" + e.Kubeconfig()}
	out, err := output(cmd)
	e.Must(err)
	return out
}
