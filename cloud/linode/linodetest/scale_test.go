package linodetest_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// BenchmarkFleet creates a whole fleet of two-port NodeBalancers, and reads every backend back.
func BenchmarkFleet(b *testing.B) {
	for _, size := range []struct{ nodeBalancers, backends int }{{1000, 50}, {100, 500}} {
		b.Run(fmt.Sprintf("%dx2x%d", size.nodeBalancers, size.backends), func(b *testing.B) {
			for b.Loop() {
				sim := linodetest.New()
				var nodes []object
				for range size.backends {
					l := sim.AddLinode(linodetest.Linode{PrivateIPv4: linodetest.Auto})
					nodes = append(nodes, object{"label": l.Label, "address": l.PrivateIPv4 + ":30000"})
				}
				configs := []object{{"port": 80, "nodes": nodes}, {"port": 81, "nodes": nodes}}
				body := string(must(json.Marshal(object{"region": linodetest.Region, "configs": configs})))
				for range size.nodeBalancers {
					sim.MustDo("POST", "/nodebalancers", body)
				}
				for _, nb := range sim.NodeBalancers() {
					for _, config := range nb.Configs {
						sim.MustDo("GET", fmt.Sprintf("/nodebalancers/%d/configs/%d/nodes?page_size=500", nb.ID, config.ID), nil)
					}
				}
			}
		})
	}
}
