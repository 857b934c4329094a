package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func TestExampleRunsAsAnotherModule(t *testing.T) {
	e := newEnv(t)
	buildExampleOutside(t, e)
	one := e.AddNode("one", h.Waiting)
	rack := newGuidedRack(t, e)
	require.Len(t, rack.blocks, 8)

	// The first block needs root. The loopback range stands in for its route.
	e.RunIn(e.Root(), "cp", "examples/rack-ccm/haproxy.cfg", rack.dir)
	rack.run(1)
	stopHAProxy := rack.leaveRunning(2)
	rack.run(3)
	rack.blocks[4] += " --disable-census"
	rack.retry(4)
	stopController := rack.leaveRunning(5)
	assert.Equal(t, "rack://one", e.WaitInitialised(one).Spec.ProviderID)
	assert.Contains(t, rack.run(6), rack.network+"16")
	web := e.Service(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "web"}})
	nodePort, err := net.Listen("tcp", fmt.Sprint(rack.network, "101:", web.Spec.Ports[0].NodePort))
	require.NoError(t, err)
	defer nodePort.Close()
	go func() {
		_ = http.Serve(nodePort, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	}()
	assert.Contains(t, rack.retry(7), "hello")
	e.WaitCondition(web, "LoadBalancerHealthy", true)
	e.WaitCondition(web, h.Claimed, true, "kube-system/rack-ccm")
	stopController()

	// What the provider gets from the framework.
	flags := []string{"--rack-dir=" + rack.dir, "--haproxy-binary=" + filepath.Join(e.Root(), ".tools", "bin", "haproxy")}
	command := func(args ...string) (string, int) { return e.Exec(slices.Concat(args, flags)...) }
	_, roles := e.InstallWithoutChart("plain", "--disable-census")
	assert.NotContains(t, roles, "configmaps")
	manifest := filepath.Join(t.TempDir(), "web.yaml")
	e.Must(os.WriteFile(manifest, []byte(`{apiVersion: v1, kind: Service, spec: {type: LoadBalancer, ports: [{port: 80}]},
  metadata: {name: web, annotations: {rack.example.com/proxy-protocol: v3}}}`), 0o600))
	report, code := command("validate", "-f", manifest)
	assert.Equal(t, 1, code, report)
	assert.Contains(t, report, "none, v1, v2")

	writeInventory := func(text string) {
		e.Must(os.WriteFile(filepath.Join(rack.dir, "inventory.yaml"), []byte(text), 0o600))
	}
	inventory := fmt.Sprintf("{pool: [%s16/32], machines: {one: {address: %[1]s101, zone: left}, old: {address: %[1]s102, state: retired}}}", rack.network)
	writeInventory(inventory)
	e.UpdateService(web, h.Ports(8080, 8081))
	report, _ = command("plan", "--kubeconfig="+e.Kubeconfig())
	assert.Contains(t, report, "ports [8080 8081]")

	install, roles := e.InstallWithoutChart("census", append(flags, "--census-period=200ms")...)
	assert.Contains(t, roles, "to publish the counts")
	ccm := install.Start("--service-health-period=1s")
	e.WaitEvent(web, "LoadBalancerChanged", "ports [8080 8081]")
	assert.Equal(t, rack.network+"16", e.WaitIngress(web).IP, "the address survives a restart")
	e.WaitNodeGone(e.AddNode("old", h.ProviderID("rack://old"), h.NotReady))
	unlisted := e.AddNode("unlisted", h.ProviderID("rack://unlisted"), h.NotReady)
	e.WaitWarning(unlisted, "InstanceExistenceUnknown", "state: retired")
	report, code = command("doctor", "--kubeconfig="+e.Kubeconfig())
	assert.Equal(t, 1, code, report)
	assert.Contains(t, report, "The inventory lacks rack://unlisted")
	configMaps := e.Kube.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	e.Until("the census has counted both Nodes", func() bool {
		census, err := configMaps.Get(e.Ctx, "census", metav1.GetOptions{})
		return err == nil && fmt.Sprint(census.Data) == "map[left:1 none:1]"
	})

	// Each fault is an Event, and deletes no Node.
	setZone := func(zone string) {
		writeInventory(strings.Replace(inventory, "machines: {", fmt.Sprintf("machines: {New: {address: %s103, zone: %s}, ", rack.network, zone), 1))
	}
	setZone("Rack 2")
	fresh := e.AddNode("new", h.Waiting)
	e.WaitWarning(fresh, "InventoryUnreadable", `the zone of machine "new" is "Rack 2"`)
	setZone("rack-2")
	assert.Equal(t, "rack-2", e.WaitInitialised(fresh).Labels[corev1.LabelTopologyZone])
	e.WaitWarning(e.AddService("second", h.Ports(8080)), "AddressPoolFull", "inventory.yaml")
	writeInventory("machines: [")
	e.UpdateNodeStatus(one, h.NotReady)
	e.WaitWarning(one, "InstanceExistenceUnknown", "inventory.yaml cannot be used")
	e.WaitWarning(web, "InventoryUnreadable")
	stopHAProxy()
	e.WaitWarning(web, "HAProxyUnreachable", "master.sock")
	assert.Equal(t, metav1.ConditionUnknown, e.WaitCondition(web, "LoadBalancerHealthy", false, "HAProxy does not answer").Status)
	rack.leaveRunning(2)
	e.WaitCondition(web, "LoadBalancerHealthy", false, "Every backend of port 8081")
	e.DeleteService(web)
	e.WaitServiceGone(web)
	left, err := os.ReadDir(filepath.Join(rack.dir, "services"))
	require.NoError(t, err)
	require.Len(t, left, 1)
	assert.Equal(t, rack.network+"16.freed", left[0].Name())

	// A Service that goes without its finalizer leaves a file, which must lead nowhere.
	writeInventory(strings.Replace(inventory, "16/32", "16/30", 1))
	orphan := e.AddService("orphan", h.Ports(8080))
	orphanAddress := e.WaitIngress(orphan).IP + ":8080"
	e.WaitCondition(orphan, "LoadBalancerInSync", true)
	assert.Zero(t, ccm.Stop())
	e.UpdateService(orphan, func(service *corev1.Service) { service.Finalizers = nil })
	e.DeleteService(orphan)
	listens := func() bool {
		conn, err := net.Dial("tcp", orphanAddress)
		return err == nil && conn.Close() == nil
	}
	require.True(t, listens())
	ccm = install.Start()
	e.Until("the leftover's port is closed", func() bool { return !listens() })

	assert.True(t, e.NodeExists(one) && e.NodeExists(unlisted))
	assert.Zero(t, ccm.Stop())
	e.Must(configMaps.Delete(e.Ctx, "census", metav1.DeleteOptions{}))
}

// buildExampleOutside builds rack-ccm as another module, with the census controller added as docs/writing-a-provider.md adds it.
func buildExampleOutside(t *testing.T, e *h.Env) {
	const mooring, name = "github.com/mooring-ccm/mooring", "example.com/rack-ccm"
	module := t.TempDir()
	e.Must(os.CopyFS(module, os.DirFS(filepath.Join(e.Root(), "examples", "rack-ccm"))))
	// Our own requirements, so that nothing is downloaded or compiled anew. Under another name, the compiler refuses internal packages.
	e.RunIn(e.Root(), "cp", "-R", "go.mod", "go.sum", "examples/census", module)
	e.RunIn(module, "go", "mod", "edit", "-module="+name, "-require="+mooring+"@v0.0.0", "-replace="+mooring+"="+e.Root())
	main, err := os.ReadFile(filepath.Join(module, "main.go"))
	e.Must(err)
	added := strings.NewReplacer(`"os"`, `"os"; "`+name+`/census"`, "service.Controller()", "service.Controller(), census.Controller()")
	e.Must(os.WriteFile(filepath.Join(module, "main.go"), []byte(added.Replace(string(main))), 0o600))
	tagRepository(e, module, filepath.Join(module, ".git"), "v1.2.3")
	e.Binary = filepath.Join(t.TempDir(), "rack-ccm")
	e.RunIn(module, "go", "build", raceFlag(), "-buildvcs=true", "-ldflags=-s -w", "-o", e.Binary, ".")
	assert.Equal(t, "rack-ccm v1.2.3\n", e.RunIn(module, e.Binary, "--version"), "the version comes from the build info")
}

// raceFlag builds a program as this test was built, so that the two share a build cache.
func raceFlag() string {
	build, _ := debug.ReadBuildInfo()
	return fmt.Sprint("-race=", slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}

// guidedRack runs the shell blocks of docs/guides/haproxy.md, with a directory and loopback addresses of its own.
type guidedRack struct {
	t            *testing.T
	e            *h.Env
	dir, network string
	blocks       []string
}

func newGuidedRack(t *testing.T, e *h.Env) *guidedRack {
	e.RunIn(e.Root(), "hack/tools.sh", "haproxy")
	// A socket's path must be shorter than t.TempDir may be.
	dir, err := os.MkdirTemp("", "rack")
	e.Must(err)
	t.Cleanup(func() { e.Must(os.RemoveAll(dir)) })
	r := &guidedRack{t: t, e: e, dir: dir, network: fmt.Sprintf("127.%d.%d.", 1+rand.IntN(250), rand.IntN(256))}
	guide, err := os.ReadFile(filepath.Join(e.Root(), "docs", "guides", "haproxy.md"))
	e.Must(err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(string(guide), -1) {
		r.blocks = append(r.blocks, strings.NewReplacer("/etc/rack", dir, "192.0.2.", r.network).Replace(block[1]))
	}
	return r
}

func (r *guidedRack) shell(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Env = []string{
		"PATH=" + filepath.Dir(r.e.Binary) + ":" + filepath.Join(r.e.Root(), ".tools", "bin") + ":" + os.Getenv("PATH"),
		"KUBECONFIG=" + r.e.Kubeconfig(), "HOME=" + r.dir, "GORACE=atexit_sleep_ms=0",
	}
	return cmd
}

func (r *guidedRack) run(block int) string {
	output, err := r.shell(r.blocks[block]).CombinedOutput()
	require.NoError(r.t, err, "%s\n%s", r.blocks[block], output)
	return string(output)
}

// retry is for a block that only reads, and that a person would not type so soon.
func (r *guidedRack) retry(block int) string {
	var output []byte
	r.e.Eventually(func() (err error) {
		if output, err = r.shell(r.blocks[block]).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", r.blocks[block], err, output)
		}
		return nil
	})
	return string(output)
}

// leaveRunning ends the block's one command when the shell's input closes, which also happens if this process is killed.
func (r *guidedRack) leaveRunning(block int) (stop func()) {
	cmd := r.shell(r.blocks[block] + " & read _ || true; kill $!; wait")
	var log strings.Builder
	cmd.Stderr = &log
	input, err := cmd.StdinPipe()
	r.e.Must(err)
	r.e.Must(cmd.Start())
	stop = func() { _, _ = input.Close(), cmd.Wait() }
	r.t.Cleanup(func() {
		stop()
		assert.NotContains(r.t, log.String(), "DATA RACE")
		if r.t.Failed() {
			r.t.Logf("%s\n%s", r.blocks[block], log.String())
		}
	})
	return stop
}

// tagRepository makes a new repository of one tagged commit, which holds a directory as it is now, less what it ignores.
func tagRepository(e *h.Env, dir, gitDir, tag string) {
	for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "--message=Release"}, {"tag", tag}} {
		e.RunIn(dir, "env", append([]string{
			"-i", "PATH=" + os.Getenv("PATH"), "GIT_DIR=" + gitDir, "GIT_WORK_TREE=" + dir,
			"git", "-c", "user.name=e2e", "-c", "user.email=e2e@example.com",
		}, args...)...)
	}
}
