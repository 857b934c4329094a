package main

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
)

func projectQuestions() []question {
	return []question{
		{"Is a read-only token's write refused with forbidden?", "ReadOnlyIsForbidden", func(c *check) bool {
			if c.readOnlyToken == "" {
				c.Skip("Set HCLOUD_READ_ONLY_TOKEN to a read-only token of the same project.")
			}
			request := acceptance.Request{Method: http.MethodPut, Path: c.sharedNetwork().path, Body: object{}}
			answer := c.Answered(func() (reply, error) { return c.sendAs(c.Ctx, c.readOnlyToken, request) })
			c.refused(answer, "forbidden", "token_readonly")
			return code(answer) == "forbidden"
		}},
		{"Does a list lack its total?", "UnknownTotals", func(c *check) bool {
			return c.get(servers+"/actions").Text("meta.pagination.total_entries") == ""
		}},
	}
}

// needsRunning gives up on a question that needs a running action, if that has ended.
func (c *check) needsRunning(started reply) {
	if c.get("/actions/"+started.Text("action.id")).Text("action.status") != "running" {
		c.Skip("The action ended too soon to tell. Run it again.")
	}
}

// acceptedDuring sends a second write while the action of a first one runs, and reports whether the API took it.
func (c *check) acceptedDuring(first reply, second func() reply) bool {
	answer := second()
	accepted := !c.refusedWith(answer, "locked", "conflict")
	defer c.settled(answer)
	defer c.settled(first)
	if accepted {
		c.needsRunning(first)
	}
	return accepted
}

func actionQuestions() []question {
	return []question{
		{"May two actions on one load balancer overlap?", "ActionsOverlap", func(c *check) bool {
			b := c.balancer(nil)
			first := c.Accepted(c.begin(b, "add_service", tcpService(80)))
			return c.acceptedDuring(first, func() reply { return c.begin(b, "add_service", tcpService(81)) })
		}},
		{"Is a network busy while a load balancer joins it?", "AttachingLocksNetwork", func(c *check) bool {
			b, network := c.balancer(nil), c.newNetwork()
			first := c.Accepted(c.begin(b, "attach_to_network", object{"network": network.ID()}))
			addRoute := func() reply { return c.begin(network, "add_route", route("10.77.8.0/24", "10.77.0.9")) }
			return !c.acceptedDuring(first, addRoute)
		}},
		{"Does a change show only once its action has ended?", "ChangesShowLate", func(c *check) bool {
			b := c.balancer(nil)
			started := c.Accepted(c.begin(b, "add_service", tcpService(80)))
			defer c.settled(started)
			shown := len(c.read(b).At("services").List()) > 0
			if shown {
				c.needsRunning(started)
			}
			return !shown
		}},
		{"Can an action be finished in the reply that starts it?", "ActionsFinishAtOnce", func(c *check) bool {
			answer := c.Accepted(c.tryAct(c.sharedNetwork(), "change_protection", object{"delete": false}))
			return answer.Text("action.status") == "success"
		}},
		{"Is the action that deleted a server missing from the list?", "HideDeleteActions", func(c *check) bool {
			id := c.delete(c.newServer(nil)).Text("action.id")
			newest := c.get(servers + "/actions?sort=id:desc&per_page=50").At("actions").List()
			return !slices.Contains(acceptance.Texts(newest, "id"), id)
		}},
	}
}

func balancerQuestions() []question {
	return []question{
		{"Do the types have other limits than the simulator's?", "SetLoadBalancerType", func(c *check) bool {
			assumed := map[string]string{"lb11": "5 25 10", "lb21": "15 75 25", "lb31": "30 150 50"}
			return slices.ContainsFunc(c.list("/load_balancer_types"), func(t value) bool {
				limits := t.Text("max_services") + " " + t.Text("max_targets") + " " + t.Text("max_assigned_certificates")
				return limits != assumed[t.Text("name")]
			})
		}},
		{"Must a service in a create name every field?", "CreateNeedsEveryField", func(c *check) bool {
			short := object{"protocol": "tcp", "listen_port": 80, "destination_port": nodePort}
			return c.refusedWith(c.tryBalancer(object{"services": []object{short}}), "invalid_input")
		}},
		{"Is a load balancer's delete answered without an action?", "DeleteHasNoAction", func(c *check) bool {
			return c.delete(c.balancer(nil)).Text("action") == ""
		}},
		{"Does an update turn off the HTTP switches that it leaves out?", "UpdateResetsSwitches", func(c *check) bool {
			b := c.balancerWith(c.httpsService(object{"sticky_sessions": true}))
			c.act(b, "update_service", object{"listen_port": 443, "http": object{"cookie_lifetime": 600}})
			return c.read(b).Text("services.0.http.sticky_sessions") != "true"
		}},
		{"Are a check's defaults other than 15 s, 10 s and 3 retries?", "OtherCheckDefaults", func(c *check) bool {
			b := c.balancer(nil)
			c.act(b, "add_service", with(tcpService(80), object{"health_check": object{"protocol": "tcp", "port": nodePort}}))
			got := c.read(b).At("services.0.health_check")
			return fmt.Sprint(got.Text("interval"), "/", got.Text("timeout"), "/", got.Text("retries")) != "15/10/3"
		}},
		{"Is https accepted as a check's protocol?", "AcceptHTTPSChecks", func(c *check) bool {
			secure := with(tcpCheck(), object{"protocol": "https", "http": object{"path": "/", "domain": "example.com"}})
			answer := c.tryAct(c.balancer(nil), "add_service", with(tcpService(80), object{"health_check": secure}))
			return !c.refusedWith(answer, "invalid_input")
		}},
		{"Is a new target's health unknown at first?", "FirstCheckAfter", func(c *check) bool {
			b := c.balancerWith(tcpService(80))
			c.act(b, "add_target", publicTarget(c.sharedWorker()))
			return c.read(b).Text("targets.0.health_status.0.status") == "unknown"
		}},
		{"May a target be in another network zone?", "TargetsInAnyZone", func(c *check) bool {
			zones, own := acceptance.Texts(c.list("/locations"), "network_zone"), c.zone()
			other := slices.DeleteFunc(zones, func(zone string) bool { return zone == own })[0]
			b := c.made(balancers, object{"load_balancer_type": balancerType, "network_zone": other})
			return c.tryAct(b, "add_target", publicTarget(c.sharedWorker())).OK()
		}},
		{"Is a server outside the network refused with the SDK's code?", "OlderTargetErrors", func(c *check) bool {
			b := c.balancer(object{"network": c.newNetwork().ID()})
			answer := c.tryAct(b, "add_target", privateTarget(c.sharedWorker()))
			c.refused(answer, "server_not_attached_to_network", "resolve_cloud_private_targets_error")
			return code(answer) == "server_not_attached_to_network"
		}},
	}
}

func otherQuestions() []question {
	return []question{
		{"Does a named Primary IP die with its load balancer?", "PrimaryIPsDieWithBalancer", func(c *check) bool {
			ip := c.primaryIP()
			c.delete(c.balancer(object{"public_net": object{"ipv4": ip.ID()}}))
			return !c.exists(ip)
		}},
		{"Is an allocated address missing from the Primary IPs?", "HideAllocatedPrimaryIPs", func(c *check) bool {
			return len(c.list(primaryIPs+"?ip="+c.read(c.balancer(nil)).Text("public_net.ipv4.ip"))) == 0
		}},
		{"Is a second upload of one certificate refused?", "UniqueCertificates", func(c *check) bool {
			pair := keyPair()
			c.made(certificates, pair)
			return c.refusedWith(c.tryCreate(certificates, pair), "uniqueness_error")
		}},
		{"Must a route's destination be inside the network's range?", "RoutesStayInRange", func(c *check) bool {
			return c.refusedWith(c.tryAct(c.newNetwork(), "add_route", route("10.244.0.0/24", "10.77.0.9")), "invalid_input")
		}},
	}
}

// questionsByHand are those that one run on one project cannot settle.
func questionsByHand() []question {
	byHand := func(how string) func(*check) bool {
		return func(c *check) bool {
			c.Skip("One run cannot tell. %s", how)
			return false
		}
	}
	return []question{
		{"Can two projects use the same ID?", "IDsPerProject", byHand("Ask Hetzner, since no sample proves a no.")},
		{"Are finished actions forgotten?", "ActionRetention",
			byHand("Look for the deletion of a server in /servers/actions some months later.")},
		{"Does a load balancer stay when its create action fails?", "FailedCreateLeavesBalancer",
			byHand("Look for it after a create has failed.")},
		{"Do checks send the PROXY header?", "ChecksSendProxyHeader",
			byHand("Capture a check on a target of a service with PROXY protocol.")},
		{"Does removing a target cut its connections?", "RemovalCutsConnections",
			byHand("Hold a connection open while you remove its target.")},
		{"Does Robot limit reads by number apart from the list?", "RobotLimitsReadsApart",
			byHand("Use up the list's limit on an account that nothing depends on, and then read one server.")},
	}
}
