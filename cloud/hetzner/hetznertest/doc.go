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
//
// # How it was checked
//
// These checks were run once, outside the repository:
//   - The replies of all 73 operations agree with the specification's schemas, except where the API has changed since:
//     servers and Primary IPs have no datacenter, a load balancer can hold a Primary IP, and its delete answers 201.
//   - Hetzner's own controller (commit 6485324f), on a real kube-apiserver, initialised and deleted Nodes, kept routes,
//     and created, adopted, changed and deleted the load balancers of six Services.
//   - Of the Terraform provider's 37 acceptance tests (commit f81c9af4) for load balancers, their types, networks and
//     certificates, 35 pass and two always skip. A stand-in answered for SSH keys and images, which the simulator lacks.
//   - hrobot-go v0.2.7, the Robot client of Hetzner's controller, reads servers and power states, and knows each error:
//     no server, no reset, the rate limit and a refused login. That controller has no setting for Robot's URL.
package hetznertest
