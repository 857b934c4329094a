package hetznertest_test

import (
	"context"
	"fmt"
	"net/http"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

func Example() {
	sim := hetznertest.New()
	defer sim.Close()
	worker := sim.AddServer(hetznertest.Server{Name: "worker"})
	client := hcloud.NewClient(hcloud.WithToken(sim.Token()), hcloud.WithEndpoint("http://hetzner.invalid/v1"),
		hcloud.WithHTTPClient(&http.Client{Transport: sim}))

	result, _, err := client.LoadBalancer.Create(context.Background(), hcloud.LoadBalancerCreateOpts{
		Name:             "web",
		LoadBalancerType: &hcloud.LoadBalancerType{Name: "lb11"},
		NetworkZone:      hetznertest.NetworkZone,
		Services:         []hcloud.LoadBalancerCreateOptsService{{Protocol: "http", DestinationPort: new(30080)}},
		Targets: []hcloud.LoadBalancerCreateOptsTarget{{
			Type:   "server",
			Server: hcloud.LoadBalancerCreateOptsTargetServer{Server: &hcloud.Server{ID: worker.ID}},
		}},
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Action.Status, sim.Actions()[0].Status)
	fmt.Println(sim.Backends(result.LoadBalancer.ID)[0].Address)
	fmt.Println(sim.Requests(simulator.Match{Writes: true}))
	// Output:
	// running success
	// 198.18.0.1:30080
	// [POST /load_balancers -> 201]
}
