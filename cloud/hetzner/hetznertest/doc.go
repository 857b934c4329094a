// Package hetznertest is a stateful simulator of the Hetzner Cloud API, served under /v1, and of Robot.
//
// It follows the API's specification; it has never been compared with a live account. Statuses, error codes and
// fields follow that source, while the wording of a message is our own. Behaviour that no source settles is a switch
// in [Quirks].
//
//	sim := hetznertest.New()
//	defer sim.Close()
//	endpoint := sim.Endpoint()             // for HCLOUD_ENDPOINT, with sim.Token()
//	client := &http.Client{Transport: sim} // or in process, with any endpoint that ends in /v1
//
//	network := sim.AddNetwork(hetznertest.Network{Name: "cluster"})
//	worker := sim.AddServer(hetznertest.Server{Name: "worker", Networks: hetznertest.In(network.ID)})
//	sim.InjectN(simulator.Match{Operation: "POST /load_balancers"}, simulator.LostReply(), 1)
//	...
//	sim.LoadBalancers()                      // what exists now
//	sim.Count(simulator.Match{Writes: true}) // what it cost
//
// A [Simulator] embeds its first [Project], so a test that needs only one calls the project's methods on it. The log,
// the faults and the hook after each write are those of package simulator, and [Simulator.Robot] has its own.
// Every method is safe for concurrent use and returns copies. Methods that arrange state panic on a mistake in the
// test, such as an unknown ID. Nothing runs in the background: an action ends when its time has passed and someone looks.
package hetznertest
