package hetznertest_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

func serverTarget(id int64) object { return object{"type": "server", "server": object{"id": id}} }
func ipTarget(ip string) object    { return object{"type": "ip", "ip": object{"ip": ip}} }

func TestHealthIsForEachTargetAndPort(t *testing.T) {
	inWorld(t, func(w *world) {
		worker := w.AddServer(hetznertest.Server{Labels: map[string]string{"role": "web"}})
		w.AddServer(hetznertest.Server{})
		selector := object{"type": "label_selector", "label_selector": object{"selector": "role=web"}}
		lb := w.balancer(object{"targets": []object{selector}})
		must(w.addPort(lb, 81))
		w.SetHealth(worker.PublicIPv4+":81",
			hetznertest.Health{Status: "unhealthy", Detail: "unexpected_http_status", HTTPStatus: 503})

		selected := w.read(lb).Targets[0].Targets
		require.Len(t, selected, 1)
		healthy, failing := selected[0].HealthStatus[0], selected[0].HealthStatus[1]
		assert.Equal(t, "healthy unhealthy unexpected_http_status 503",
			fmt.Sprintf("%s %s %s %d", healthy.Status, failing.Status, *failing.Detail, *failing.HTTPStatusCode))

		w.UpdateServer(worker.ID, func(s *hetznertest.Server) { s.Status = hetznertest.Off })
		assert.Equal(t, hetznertest.Unhealthy, w.Backends(lb.ID)[0].Health.Status)
	})
}

func TestRefusalsChangeNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		network := w.AddNetwork(hetznertest.Network{Subnets: []hetznertest.Subnet{{}, {Type: "vswitch", VSwitch: 7}}})
		private := w.AddServer(hetznertest.Server{PublicIPv4: hetznertest.None, Networks: hetznertest.In(network.ID)})
		assert.Equal(t, "10.0.0.2", private.PrivateIP(network.ID))
		dedicated := w.Robot.AddServer(hetznertest.RobotServer{})
		w.SetLoadBalancerType("tiny", func(size *hetznertest.LoadBalancerType) { size.MaxServices, size.MaxTargets = 1, 1 })
		w.SetLoadBalancerType("lb11", func(size *hetznertest.LoadBalancerType) { size.MaxTargets = 2 })
		lb := w.balancer(object{"network": network.ID, "targets": []object{ipTarget(dedicated.IPv4), ipTarget("10.0.1.5")}})
		onBalancer := fmt.Sprintf("/load_balancers/%d/actions/", lb.ID)
		onNetwork := fmt.Sprintf("/networks/%d/actions/", network.ID)
		elsewhere := w.AddPrimaryIP(hetznertest.PrimaryIP{Location: "hel1"})
		create := func(field string, value any) object {
			return object{"name": "new", "load_balancer_type": "lb11", "location": "fsn1", field: value}
		}
		w.SetQuirks(hetznertest.Quirks{LoadBalancerLimit: 1})

		for _, tc := range []struct {
			path string
			body any
			code string
		}{
			{onBalancer + "add_target", serverTarget(private.ID), "resolve_cloud_public_targets_error"},
			{onBalancer + "add_target", serverTarget(1), "not_found"},
			{onBalancer + "add_target", ipTarget("10.0.0.2"), "ip_not_in_vswitch_subnet"},
			{onBalancer + "add_target", ipTarget("10.0.1.6"), "resource_limit_exceeded"},
			{onBalancer + "remove_target", ipTarget("10.0.1.6"), "not_found"},
			{onBalancer + "change_type", object{"load_balancer_type": "tiny"}, "invalid_load_balancer_type"},
			{onBalancer + "update_service", object{"listen_port": 80, "destination_port": 0}, "invalid_input"},
			{onBalancer + "add_service", object{"protocol": "https", "http": object{"certificates": []int{1}}}, "invalid_input"},
			{onBalancer + "add_service", `{"protocol":`, "json_error"},
			{onNetwork + "add_route", object{"destination": "10.244.0.0/24", "gateway": "10.0.1.5"}, "invalid_input"},
			{onNetwork + "add_subnet", object{"type": "cloud", "ip_range": "x", "network_zone": "eu-central"}, "invalid_input"},
			{onNetwork + "delete_subnet", object{"ip_range": "10.0.0.0/24"}, "service_error"},
			{"/load_balancers", create("network_zone", "eu-central"), "invalid_input"},
			{"/load_balancers", create("public_net", object{"ipv4": elsewhere.ID}), "primary_ip_datacenter_mismatch"},
			{"/load_balancers", create("public_net", object{"ipv6": elsewhere.ID}), "primary_ip_version_mismatch"},
			{"/load_balancers", create("labels", object{"hetzner.cloud/a": "b"}), "invalid_input"},
			{"/load_balancers", create("labels", object{}), "resource_limit_exceeded"},
		} {
			before := []any{w.LoadBalancers(), w.Networks(), w.PrimaryIPs(), w.Actions()}
			assert.Equal(t, tc.code, codeByHand(w.Do("POST", tc.path, tc.body)), "%s %v", tc.path, tc.body)
			assert.Equal(t, before, []any{w.LoadBalancers(), w.Networks(), w.PrimaryIPs(), w.Actions()})
		}
	})
}

func TestANetworkHoldsAHundredRoutes(t *testing.T) {
	sim := hetznertest.New()
	path := fmt.Sprintf("/networks/%d/actions/add_route", sim.AddNetwork(hetznertest.Network{}).ID)
	route := func(i int) object {
		return object{"destination": fmt.Sprintf("10.244.%d.0/24", i), "gateway": "10.0.0.2"}
	}
	for i := range 100 {
		sim.MustDo("POST", path, route(i))
	}
	assert.Equal(t, "resource_limit_exceeded", codeByHand(sim.Do("POST", path, route(100))))
}
