package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// findingsByObject reads a command's JSON, and returns what it says of each object under one reason.
func findingsByObject(t *testing.T, output, reason string) map[string]string {
	t.Helper()
	var report struct {
		Findings []struct {
			Objects            []string
			Reason, Cause, Fix string
		}
	}
	require.NoError(t, json.Unmarshal([]byte(output), &report), output)
	said := map[string]string{}
	for _, finding := range report.Findings {
		for _, object := range finding.Objects {
			if finding.Reason == reason {
				said[object] += finding.Cause + ". " + finding.Fix
			}
		}
	}
	return said
}

func manifestFile(t *testing.T, manifests ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "services.yaml")
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(manifests, "")), 0o600))
	return path
}

func TestAChangeInAccessIsSeenFirst(t *testing.T) {
	e := newEnv(t)
	i := newInspector(t, e)
	e.AddWorker("worker")
	usersFirewall := e.Sim.MustDo("POST", "/networking/firewalls", `{"label": "users", "rules": {
		"inbound_policy": "DROP", "outbound_policy": "ACCEPT",
		"inbound": [{"action": "ACCEPT", "protocol": "TCP", "ports": "80", "addresses": {"ipv4": ["192.0.2.0/24"]}}]}}`).ID()
	const (
		web    = "type: LoadBalancer, ports: [{port: 80}]"
		dns    = "type: LoadBalancer, ports: [{name: web, port: 80}, {name: dns, port: 53, protocol: UDP}]"
		office = ", loadBalancerSourceRanges: [192.0.2.0/24]"
	)
	e.Kubectl("apply", "-f", manifestFile(t,
		serviceManifest("removed", "", web+office), serviceManifest("widened", "", web+office),
		serviceManifest("narrowed", "", web+office), serviceManifest("detached", fmt.Sprintf(`.../firewall-id: "%d"`, usersFirewall), web),
		serviceManifest("public", "", dns+office), serviceManifest("closing", "", dns)))
	named := func(name string) *corev1.Service {
		return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
	}
	ccm := e.Start()
	for _, name := range []string{"removed", "widened", "narrowed", "detached", "closing"} {
		e.WaitCondition(named(name), h.InSync, true)
	}
	e.WaitCondition(named("public"), h.InSync, false, "53/udp")
	e.WaitIngress(named("public"))
	ccm.Stop()

	described := i.run(1, "describe", "service", "public")
	assert.Regexp(t, `80/TCP +through the load balancer +192.0.2.0/24\n +by nodePort \d+ `, described)
	assert.Regexp(t, `53/UDP +through the load balancer +nobody`, described)
	assert.Regexp(t, `53/UDP +through the load balancer +anyone`, i.run(1, "describe", "service", "closing"))

	narrowed := serviceManifest("narrowed", "", web+", loadBalancerSourceRanges: [192.0.2.0/25]")
	assert.NotContains(t, i.run(1, "plan", "-f", manifestFile(t, narrowed)), "widens")
	widenings := map[string]struct{ manifest, says string }{
		"removed":  {serviceManifest("removed", "", web), "port 80 opens to anyone"},
		"widened":  {serviceManifest("widened", "", web+", loadBalancerSourceRanges: [192.0.2.0/23]"), "port 80 opens to 192.0.3.0/24"},
		"detached": {serviceManifest("detached", "", web), "port 80 opens to anyone"},
		"public":   {serviceManifest("public", publicPortsKey+": 53/udp", dns+office), "port 53/UDP opens to anyone"},
	}
	all := []string{narrowed, serviceManifest("closing", "", dns+office)}
	for name, widening := range widenings {
		file := manifestFile(t, widening.manifest)
		requireAll(t, i.run(1, "plan", "-f", file, "--fail-on=warning"),
			"! widens access: "+widening.says, "[warning] AccessWidened: Service default/"+name)
		all = append(all, widening.manifest)
	}

	check := func(args ...string) {
		output := i.run(1, append(args, "--fail-on=warning", "-o", "json")...)
		widened, closed := findingsByObject(t, output, "AccessWidened"), findingsByObject(t, output, "PortNotServed")
		for name, widening := range widenings {
			assert.Contains(t, widened["Service default/"+name], widening.says, args)
		}
		assert.NotContains(t, widened, "Service default/narrowed", args)
		assert.NotContains(t, widened, "Service default/closing", args)
		assert.Len(t, closed, 1, args)
		assert.Contains(t, closed["Service default/closing"], publicPortsKey+"=53/udp", args)
	}
	file := manifestFile(t, all...)
	check("plan", "-f", file)
	e.Kubectl("apply", "-f", file)
	check("plan")
	check("doctor")
}

func TestAnUpgradeNamesEachPortThatItCloses(t *testing.T) {
	e := newEnv(t)
	releases, err := suite.Releases()
	require.NoError(t, err)
	// This is the last release that left such ports open.
	release := releases[1]
	worker := e.AddWorker("worker")
	office := h.SourceRanges("192.0.2.0/24")
	kept, closed := e.AddService("kept", h.AlsoUDP(53), office), e.AddService("closed", h.AlsoUDP(514), office)
	adopted := e.AddService("adopted", office)
	e.LeftByLinodesController(adopted, 0, nil, worker)
	today, install := e.Binary, e.InstallReleased(release)
	e.Binary, e.Args = e.BinaryOf(release), nil
	ccm := install.Start()
	for _, service := range []*corev1.Service{kept, closed, adopted} {
		e.WaitCondition(service, h.InSync, true)
	}
	require.Zero(t, ccm.Stop())
	udp := e.WaitNodeBalancer(kept).Configs

	e.Binary = today
	for _, command := range []string{"plan", "doctor"} {
		requireAll(t, exits(t, e, 1, command, "--fail-on=warning", "--kubeconfig", e.Kubeconfig()),
			"PortNotServed: Service default/kept", publicPortsKey+"=53/udp",
			"PortNotServed: Service default/closed", publicPortsKey+"=514/udp",
			"enforce-source-ranges=false")
	}

	e.UpdateService(kept, withKey(publicPortsKey, "53/udp"))
	ccm.StartAnother()
	e.WaitBalancer(closed, "has lost its UDP port", func(nb linodetest.NodeBalancer) bool { return len(nb.Configs) == 1 })
	e.WaitBalancer(adopted, "enforces its ranges", func(nb linodetest.NodeBalancer) bool { return !e.Admits(nb, "TCP", strangerIP, 80) })
	e.WaitCondition(kept, h.InSync, true)
	assert.Equal(t, udp, e.WaitNodeBalancer(kept).Configs, "the annotation keeps the port as it was")
}

func TestWaitDrainedWaitsForAUDPPort(t *testing.T) {
	e := newEnv(t)
	leaving := e.AddWorker("leaving")
	e.AddWorker("second")
	e.AddWorker("third")
	dns := e.AddService("dns", h.Ports(), h.AlsoUDP(53))
	ccm := e.Start()
	e.WaitCondition(dns, h.InSync, true)
	ccm.Stop()
	e.Kubectl("cordon", "leaving")
	wait := []string{"wait", "drained", "leaving", "--settle=0", "--kubeconfig", e.Kubeconfig()}
	e.Until("the command has had the time to say why it waits", func() bool {
		return strings.Contains(exits(t, e, 1, append(wait, "--timeout=5s")...), "default/dns: port 53/UDP cannot drain")
	})

	ccm.StartAnother()
	exits(t, e, 0, wait...)
	addresses := e.WaitNodeBalancer(dns).Configs[0].Addresses()
	assert.Len(t, addresses, 2)
	assert.False(t, slices.ContainsFunc(addresses, func(address string) bool { return strings.HasPrefix(address, leaving.PrivateIPv4+":") }))
}
