package hetzner

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

func (w *world) lookup(node *v1.Node) *cloud.Instance {
	instance, err := w.Instances.Lookup(w.Context(), node)
	require.NoError(w, err)
	return instance
}

func addressesOf(instance *cloud.Instance) (texts []string) {
	for _, address := range instance.Addresses {
		texts = append(texts, fmt.Sprint(address.Type, " ", address.Address))
	}
	return texts
}

func TestCloudServerIsDescribedAsHetznersControllerDoes(t *testing.T) {
	inWorld(t, func(w *world) {
		node := w.addNodeOf(hetznertest.Server{
			Name: "worker", Type: "cx23", Location: "hel1", PublicIPv4: "203.0.113.7", PublicIPv6: "2001:db8:1::/64",
			Networks: []hetznertest.Attachment{{Network: w.network.ID, IP: "10.0.0.9"}},
		})
		instance := w.lookup(node)
		assert.Equal(w, []string{"Hostname worker", "ExternalIP 203.0.113.7", "InternalIP 10.0.0.9"}, addressesOf(instance))
		assert.Equal(w, []string{"cx23", "hel1", "hel1-dc2"}, []string{instance.Type, instance.Region, instance.Zone})
		assert.Equal(w, map[string]string{"instance.hetzner.cloud/provided-by": "cloud"}, instance.Labels)
		assert.NotContains(w, instance.Witness, w.sim.Token()[:8])

		w.restart("HCLOUD_INSTANCES_ADDRESS_FAMILY", "dualstack", "HCLOUD_NETWORK", "", "HCLOUD_INSTANCES_ZONE_LABEL_ENABLED", "false")
		instance = w.lookup(node)
		assert.Equal(w, []string{"Hostname worker", "ExternalIP 203.0.113.7", "ExternalIP 2001:db8:1::1"}, addressesOf(instance))
		assert.Empty(w, instance.Zone)

		w.restart("HCLOUD_INSTANCES_ADDRESS_FAMILY", "ipv6", "HCLOUD_NETWORK", fmt.Sprint(w.network.ID))
		assert.Equal(w, []string{"Hostname worker", "ExternalIP 2001:db8:1::1", "InternalIP 10.0.0.9"}, addressesOf(w.lookup(node)))

		w.restart("HCLOUD_NETWORK", "missing")
		_, err := w.Instances.Lookup(w.Context(), node)
		assert.Equal(w, "NetworkNotFound", reasonOf(err), "without its InternalIP a Node would lose it")
	})
}

func TestSearchVouchesOnlyForTheServersOwnAddresses(t *testing.T) {
	inWorld(t, func(w *world) {
		w.restart("HCLOUD_NETWORK", "")
		w.lookup(w.addNode("older"))
		server := w.server(w.addNode("worker"))
		private := server.PrivateIP(w.network.ID)

		matches, err := w.Instances.Search(w.Context(), newNode("worker", "", private, "10.9.9.9"))
		require.NoError(w, err)
		require.NotNil(w, matches.ByName, "the list must be newer than the Node")
		assert.Nil(w, matches.ByAddress, "a private address may be anyone's")
		assert.Equal(w, []string{"Hostname worker", "ExternalIP " + server.PublicIPv4, "InternalIP " + private}, addressesOf(matches.ByName))

		for _, public := range []string{server.PublicIPv4, strings.TrimSuffix(server.PublicIPv6, "/64") + "5"} {
			matches, err = w.Instances.Search(w.Context(), newNode("other-name", "", public))
			require.NoError(w, err)
			require.NotNil(w, matches.ByAddress, public)
			assert.Equal(w, fmt.Sprint("hcloud://", server.ID), matches.ByAddress.ProviderID)
		}
	})
}

func TestServerIsGoneOnlyOnProof(t *testing.T) {
	inWorld(t, func(w *world) {
		node, living := w.addNode("worker"), w.addNode("living")
		witness := w.lookup(node).Witness
		presence := func(node *v1.Node, token string) cloud.Presence {
			w.restart("HCLOUD_TOKEN", token)
			return w.Instances.Presence(w.Context(), node, witness)
		}
		elsewhere := presence(node, w.sim.AddProject().Token())
		assert.Equal(w, cloud.Unknown, elsewhere.Existence, "another project's token gets a 404 for a living server")
		assert.Equal(w, "DeletionNotProven", elsewhere.Problem.Reason)

		w.sim.DeleteServer(serverID(node))
		for _, token := range []string{w.sim.Token(), w.sim.AddToken()} {
			assert.Equal(w, !w.sim.Quirks().HideDeleteActions, presence(node, token).Existence == cloud.Gone, "the action is the proof")
		}

		w.sim.Inject(simulator.Match{Operation: "GET /servers"}, simulator.Raw(200, "application/json", `{"servers":[]}`))
		assert.Equal(w, cloud.Present, presence(living, w.sim.Token()).Existence, "a list may hide a server")
		for _, reply := range []simulator.Effect{simulator.GatewayJSON(404), simulator.HTML(404), simulator.Raw(200, "application/json", "{}")} {
			fault := w.sim.Inject(simulator.Match{Operation: "GET /servers/{id}"}, reply)
			assert.Equal(w, cloud.Unknown, presence(living, w.sim.Token()).Existence, "that is not the API's 404")
			fault.Remove()
		}
		for _, providerID := range []string{"hcloud://", "hcloud://0", "hcloud://-1", "hcloud://x1", "hcloud://bm-7"} {
			assert.Equal(w, cloud.Unknown, presence(newNode("odd", providerID), w.sim.Token()).Existence, providerID)
		}
	})
}

func TestNodeThatStaysDownCostsFewCalls(t *testing.T) {
	inWorld(t, func(w *world) {
		node := w.addNode("worker")
		w.sim.UpdateServer(serverID(node), func(server *hetznertest.Server) { server.Status = hetznertest.Off })
		for range 720 {
			require.Equal(w, cloud.Presence{Existence: cloud.Present, PoweredOff: true}, w.Instances.Presence(w.Context(), node, ""))
			time.Sleep(5 * time.Second)
		}
		assert.LessOrEqual(w, w.calls(), 45)
	})
}

func TestRobotServer(t *testing.T) {
	inWorld(t, func(w *world) {
		w.withRobot()
		assert.Equal(w, []string{"hrobot"}, w.OtherSchemes)
		w.sim.Robot.AddServer(hetznertest.RobotServer{
			Number: 7, Name: "metal", Product: "Dell PowerEdge™ R6515", Datacenter: "FSN1-DC5", IPv4: "203.0.113.9",
		})
		for _, providerID := range []string{"hrobot://7", "hcloud://bm-7"} {
			instance := w.lookup(newNode("metal", providerID, "10.0.2.5", "fd00::5"))
			assert.Equal(w, providerID, instance.ProviderID)
			assert.Equal(w, []string{"Hostname metal", "ExternalIP 203.0.113.9", "InternalIP 10.0.2.5"}, addressesOf(instance))
			assert.Equal(w, []string{"Dell-PowerEdge-R6515", "fsn1", "fsn1-dc5"}, []string{instance.Type, instance.Region, instance.Zone})
		}
		matches, err := w.Instances.Search(w.Context(), newNode("metal", "", "10.0.2.5"))
		require.NoError(w, err)
		assert.Equal(w, "hrobot://7", matches.ByName.ProviderID)
		assert.NotContains(w, addressesOf(matches.ByName), "InternalIP 10.0.2.5", "Robot does not know that address")

		w.addNode("metal")
		_, err = w.Instances.Search(w.Context(), newNode("metal", ""))
		assert.Equal(w, "InstanceNotMatched", reasonOf(err), "both APIs have the name")

		node := newNode("metal", "hrobot://7")
		presence := func() cloud.Presence {
			w.restart()
			return w.Instances.Presence(w.Context(), node, "")
		}
		w.sim.Robot.UpdateServer(7, func(server *hetznertest.RobotServer) { server.OperatingStatus = "shut off" })
		assert.Equal(w, cloud.Presence{Existence: cloud.Present, PoweredOff: true}, presence())
		w.sim.Robot.UpdateServer(7, func(server *hetznertest.RobotServer) { server.Name = "reused" })
		assert.Equal(w, "RobotServerRenamed", presence().Problem.Reason)
		w.flags = []string{"--robot-renamed-is-gone"}
		assert.Equal(w, cloud.Gone, presence().Existence)
		w.sim.Robot.DeleteServer(7)
		assert.Equal(w, cloud.Unknown, presence().Existence, "the login may see only some servers")
	})
}

func TestRobotsLimitsAreRespected(t *testing.T) {
	inWorld(t, func(w *world) {
		w.withRobot()
		var down []*v1.Node
		for i := range 30 {
			server := w.sim.Robot.AddServer(hetznertest.RobotServer{Name: fmt.Sprint("metal-", i)})
			down = append(down, newNode(server.Name, fmt.Sprint("hrobot://", server.Number)))
		}
		anHour := func() {
			for range 720 {
				for _, node := range down {
					w.Instances.Presence(w.Context(), node, "")
				}
				_, _ = w.Instances.Search(w.Context(), newNode("stranger", ""))
				require.False(w, w.sim.Robot.Blocked())
				time.Sleep(5 * time.Second)
			}
		}
		anHour()
		assert.Zero(w, w.sim.Robot.Count(simulator.Match{Status: 403}))

		w.sim.Robot.ResetLog()
		fault := w.sim.Robot.Inject(simulator.Match{}, hetznertest.RobotError(403, "RATE_LIMIT_EXCEEDED"))
		anHour()
		assert.LessOrEqual(w, w.sim.Robot.Count(simulator.Match{}), 15)
		fault.Remove()

		w.sim.Robot.ResetLog()
		w.restart("ROBOT_PASSWORD", "wrong")
		anHour()
		assert.Equal(w, 2, w.sim.Robot.Count(simulator.Match{}))
		assert.Equal(w, "TokenInvalid", w.Instances.Presence(w.Context(), down[0], "").Problem.Reason)
	})
}
