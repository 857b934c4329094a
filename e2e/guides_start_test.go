package e2e

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// findIn returns the first group of each match in a page of the manual.
func findIn(t *testing.T, page, pattern string) (found []string) {
	text, err := os.ReadFile(suite.Path(page))
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found, "%s has no %s", page, pattern)
	return found
}

// A new account's Linodes have Linode interfaces, and so no private IP.
func TestStartGuideOnANewAccount(t *testing.T) {
	e := newEnv(t)
	e.Sim.SetInterfacesForNewLinodes(linodetest.LinodeInterfacesByDefault)
	subnet := e.Sim.AddVPC(linodetest.VPC{Subnets: []linodetest.Subnet{{Label: "nodes", IPv4: "10.0.0.0/24"}}}).Subnets[0]
	worker := e.Register(e.AddVPCLinode("worker", "", linodetest.VPCInterface{SubnetID: subnet.ID}))
	require.Equal(t, linodetest.LinodeInterfaces, worker.InterfaceGeneration)
	token := e.Sim.Owner().AddToken(findIn(t, "docs/guides/start.md", "`(\\w+:read_\\w+)`")...)
	e.UseToken(token)
	e.SaveFile("token.txt", token+"\n")

	guide := e.Guide("start.md", "REGISTRY", "registry.example", "TAG", "v1")
	guide.Next()
	e.Installed(e.Helm("get", "manifest", "ccm-linode", "--namespace=kube-system")).StartAsPod()
	guide.Next()
	shown := guide.Next()
	web := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: metav1.NamespaceDefault}}
	assert.Contains(t, shown, e.WaitBackends(web, worker.VPC.IPv4).IPv4)
	assert.Contains(t, e.Shell("linode-ccm doctor --fail-on=error"), "yes, at "+worker.VPC.IPv4)
	guide.Next()
	assert.Empty(t, e.Sim.NodeBalancers())

	e.SaveFile("web.yaml", findIn(t, "README.md", "(?s)```yaml\n(apiVersion: v1\nkind: Service\n.*?)```")[0])
	e.Shell("kubectl apply -f web.yaml")
	e.WaitCondition(web, h.InSync, true)
	e.WaitCondition(web, "NodePortsGuarded", true)
	balancer := e.WaitBackends(web, worker.VPC.IPv4)
	assert.True(t, balancer.Reachable("TCP", "192.0.2.7", 80))
	assert.False(t, balancer.Reachable("TCP", "203.0.113.7", 80))
}
