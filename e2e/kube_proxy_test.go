package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func configureKubeProxy(e *h.Env, config string) {
	e.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-proxy, namespace: kube-system, labels: {app: kube-proxy}},
  data: {config.conf: "` + config + `"}}`)
}

// In a network a Node's primary address is its private one, while a load balancer uses the public one by default.
func TestHetznerNamesNodePortAddresses(t *testing.T) {
	z := newHetznerEnv(t)
	network := z.AddNetwork()
	worker := z.Register("worker")
	z.Start("{networking: {enabled: true}, controllers: {route: {enabled: false}}}")
	z.WaitInitialised(worker.Node)
	missed := "Node worker at " + worker.PublicIPv4 + " (its primary address is " + worker.PrivateIP(network.ID) + ")"

	configureKubeProxy(z.Env, "mode: nftables")
	requireAll(t, ask(t, z, 1, "doctor"), "NodePortAddressNotServed", missed, "--nodeport-addresses")
	configureKubeProxy(z.Env, "{mode: nftables, nodePortAddresses: [0.0.0.0/0]}")
	ask(t, z, 0, "doctor")

	for _, address := range []string{worker.PublicIPv4, worker.PrivateIP(network.ID)} {
		z.Sim.SetHealth(address, hetznertest.Health{Status: "unhealthy"})
	}
	public := z.AddService("public", h.Located)
	private := z.AddService("private", h.Located, h.HetznerAnnotated("use-private-ip", "true"))
	z.WaitTargets(public, worker)
	z.WaitCondition(private, h.InSync, true)
	requireAll(t, ask(t, z, 1, "doctor", "default/public"), "AllBackendsDown", missed, "--nodeport-addresses")
	output := ask(t, z, 1, "doctor", "default/private")
	assert.Contains(t, output, "AllBackendsDown")
	assert.NotContains(t, output, "--nodeport-addresses")
}
