// Package cloudtest holds the contract suite that every provider should pass, and Memory, a complete provider for
// testing controllers, whose load balancers run on the engine.
//
// [Run] checks each of the engine's seven rules from outside, so it serves a provider that has no driver too. The
// first rule's checks always run. The others run if the [World] has the fields in brackets.
//
//  1. A port is reachable only by the clients that its Service allows. "exposes no port at any crash point" ends the
//     process after each write of several edits, and "serves no port that it cannot restrict" restricts a UDP port.
//  2. A load balancer that outlives its Service leads to no nodePort. "disconnects what it preserves" (Preserve),
//     "disconnects what it releases" (AddLoadBalancer) and, for a provider with Leftovers, "disconnects a leftover".
//  3. "deletes only what it created" lends a Service a load balancer that was made by hand (AddLoadBalancer).
//  4. "reads back a write that got no answer" lets such a write take effect after a restart, when its edit has been
//     taken back (DelayNextWrite).
//  5. "writes no more after a take-over" has another process take a load balancer from under the first (TakeOver).
//  6. "waits without holding a worker" times the calls that the cloud turns away (Throttle and FakeClock).
//  7. "trusts the record after a failover" counts a new process's reads, and then asks it for what the record cannot
//     show (Reads).
package cloudtest
