// Package linodetest is a stateful simulator of the Linode API, served under /v4 and /v4beta.
//
// It follows the API's specification and recorded replies; it has never been compared with a live account. Status
// codes and field paths follow those sources, while the wording of an error is the API's own only where a recording
// shows it. Behaviour that no source settles is a switch in [Quirks].
//
//	sim := linodetest.New()
//	url := sim.Start() // for LINODE_URL, with sim.Token() and linodetest.Region
//	defer sim.Close()
//
//	worker := sim.AddLinode(linodetest.Linode{Label: "worker", PrivateIPv4: linodetest.Auto})
//	sim.InjectN(linodetest.Match{Operation: "POST /nodebalancers"}, linodetest.LostReply(), 1)
//	...
//	sim.NodeBalancers()                       // what exists now
//	sim.Count(linodetest.Match{Writes: true}) // what it cost
//
// A [Server] embeds its first [Account], so a test that needs only one calls the account's methods on the server.
// Every method is safe for concurrent use and returns copies. Methods that arrange state panic on a mistake in the
// test, such as an unknown ID.
//
// An operation is a method and a path without the version, with every number replaced by {id} and an IP address by
// {address}: "POST /nodebalancers/{id}/configs/{id}/rebuild".
package linodetest
