package main

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
)

func projectRules() []rule {
	return []rule{
		{"A bad token gets 401 unauthorized.", func(c *check) {
			request := acceptance.Request{Method: http.MethodGet, Path: servers}
			answer := c.Answered(func() (reply, error) { return c.sendAs(c.Ctx, "wrong", request) })
			c.refused(answer, "unauthorized")
			c.Expect(answer.Status == http.StatusUnauthorized, "%s", answer)
		}},
		{"Headers state the rate limit, what is left of it, and when it is whole again.", func(c *check) {
			header := c.get("/locations").Header
			for _, name := range []string{"RateLimit-Limit", "RateLimit-Remaining", "RateLimit-Reset"} {
				number, _ := strconv.Atoi(header.Get(name))
				c.Expect(number > 0, "%s is %q", name, header.Get(name))
			}
		}},
		{"A page holds 25 items unless asked, and 50 at most, and names the next page.", func(c *check) {
			c.Has(c.get("/locations").Value, "meta.pagination.per_page", 25)
			c.Has(c.get("/locations?per_page=500").Value, "meta.pagination.per_page", 50)
			c.Has(c.get("/locations?per_page=1").Value, "meta.pagination.next_page", 2)
			c.Has(c.get("/locations?per_page=50").Value, "meta.pagination.next_page", "")
		}},
		{"Labels follow Kubernetes' syntax, an update replaces them all, and a selector finds them.", func(c *check) {
			b := c.balancer(object{"labels": object{"example.com/a": "1"}})
			found := func(selector string) bool {
				return len(c.list(balancers+"?label_selector="+url.QueryEscape(tagLabel+"="+c.Tag+","+selector))) == 1
			}
			c.Expect(found("example.com/a=1") && found("example.com/a in (1,2)") && found("!b"), "a selector misses it")
			c.Expect(!found("example.com/a!=1") && !found("b"), "a selector finds too much")
			c.Accepted(c.try(http.MethodPut, b.path, object{"labels": object{tagLabel: c.Tag, "b": ""}}))
			c.Expect(found("b,!example.com/a"), "the labels are %s", c.read(b).Text("labels"))
			c.refused(c.try(http.MethodPut, b.path, object{"labels": object{tagLabel: c.Tag, "b": "a b"}}), "invalid_input")
		}},
		{"One call reads many actions by ID.", func(c *check) {
			b := c.balancer(nil)
			first := c.Accepted(c.tryAct(b, "add_service", tcpService(80))).Text("action.id")
			second := c.Accepted(c.tryAct(b, "add_service", tcpService(81))).Text("action.id")
			actions := c.get("/actions?id=" + first + "&id=" + second).At("actions").List()
			statuses := acceptance.Texts(actions, "status")
			c.Expect(slices.Equal(statuses, []string{"success", "success"}), "their statuses are %v", statuses)
		}},
		{"A deleted server answers 404 not_found, its action names it, and it is no longer a target.", func(c *check) {
			server := c.newServer(nil)
			c.Until("the server is off", func() bool { return c.read(server).Text("status") == "off" })
			b := c.balancer(object{"targets": []object{publicTarget(server)}})
			deletion := c.delete(server)
			c.Has(deletion.Value, "action.command", "delete_server")
			c.Has(deletion.Value, "action.resources.0.id", server.ID())
			c.Expect(!c.exists(server), "the server can still be read")
			c.Until("the target is gone", func() bool { return len(c.read(b).At("targets").List()) == 0 })
		}},
	}
}

func robotRules() []rule {
	return []rule{
		// One rule makes both calls, so that a wrong password is sent only once.
		{"Robot lists the dedicated servers, or answers 404 SERVER_NOT_FOUND, and says whether one is running.", func(c *check) {
			list := c.robot("/server")
			if c.refusedWith(list, "SERVER_NOT_FOUND") {
				return
			}
			server := list.At("0.server")
			for _, field := range []string{"server_number", "product", "dc"} {
				c.Expect(server.Text(field) != "", "a server lacks %s", field)
			}
			if reset := c.robot("/reset/" + server.Text("server_number")); !c.refusedWith(reset, "RESET_NOT_AVAILABLE") {
				c.Expect(reset.Text("reset.operating_status") != "", "%s, without operating_status", reset)
			}
		}},
	}
}

func (c *check) robot(path string) reply {
	if c.robotUser == "" || c.robotPassword == "" {
		c.Skip("Set ROBOT_USER and ROBOT_PASSWORD. Robot is only read.")
	}
	login := base64.StdEncoding.EncodeToString([]byte(c.robotUser + ":" + c.robotPassword))
	request := acceptance.Request{Method: http.MethodGet, Endpoint: c.robotEndpoint, Path: path, ErrorField: "error",
		Header: http.Header{"Authorization": {"Basic " + login}}}
	return c.Answered(func() (reply, error) { return request.Send(c.Ctx) })
}
