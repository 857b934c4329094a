package hetznertest

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
)

// Three failed logins in a row block the caller for ten minutes, even with the right password.
const (
	robotLoginAttempts = 3
	robotBlockTime     = 10 * time.Minute
)

// RobotLimits are the calls allowed in any hour, under /server and under /reset. A zero limit is no limit.
type RobotLimits struct{ Server, Reset int }

// RealRobotLimits are the documented limits.
func RealRobotLimits() RobotLimits { return RobotLimits{Server: 200, Reset: 500} }

// SetLimits replaces the limits, and forgets the calls so far. There are none at first.
func (r *Robot) SetLimits(limits RobotLimits) {
	defer r.sim.lock()()
	r.limits = limits
	clear(r.calls)
}

// Blocked reports whether failed logins have locked the caller out. The simulator takes all callers for one.
func (r *Robot) Blocked() bool {
	defer r.sim.lock()()
	return time.Now().Before(r.blockedUntil)
}

// RobotError is a fault that answers with Robot's own kind of error. Throttling is 403 RATE_LIMIT_EXCEEDED.
func RobotError(status int, code string) simulator.Effect {
	return simulator.Answer(robotRefusal(status, code, object{}))
}

func robotRefusal(status int, code string, fields object) simulator.Reply {
	fields["status"], fields["code"] = status, code
	fields["message"] = strings.ToLower(strings.ReplaceAll(code, "_", " "))
	return simulator.JSON(status, object{"error": fields})
}

// robotHandler answers for the servers that the login sees and the path names. There is at least one.
type robotHandler func([]RobotServer) simulator.Reply

func robotRoutes() map[string]robotHandler {
	return map[string]robotHandler{
		"GET /server":      listRobotServers,
		"GET /server/{id}": getRobotServer,
		"GET /reset":       listResets,
		"GET /reset/{id}":  getReset,
	}
}

func (r *Robot) answer(request simulator.Request, header http.Header) simulator.Reply {
	defer r.sim.lock()()
	login, valid := r.logIn(header)
	handle := robotRoutes()[request.Operation]
	switch {
	case !valid:
		return robotRefusal(http.StatusUnauthorized, "UNAUTHORIZED", object{})
	case handle == nil:
		return robotRefusal(http.StatusNotFound, "NOT_FOUND", object{})
	}
	if limit, admitted := r.admit(request); !admitted {
		return robotRefusal(http.StatusForbidden, "RATE_LIMIT_EXCEEDED", object{"max_request": limit, "interval": 3600})
	}
	servers := r.visibleTo(login)
	if ids := request.IDs(); len(ids) > 0 {
		servers = slices.DeleteFunc(servers, func(s RobotServer) bool { return s.Number != ids[0] })
	}
	if len(servers) == 0 {
		return robotRefusal(http.StatusNotFound, "SERVER_NOT_FOUND", object{})
	}
	return handle(servers)
}

func (r *Robot) logIn(header http.Header) (robotLogin, bool) {
	user, password, _ := (&http.Request{Header: header}).BasicAuth()
	login, known := r.logins[user]
	switch {
	case time.Now().Before(r.blockedUntil):
		return login, false
	case known && login.password == password:
		r.failedLogins = 0
		return login, true
	}
	if r.failedLogins++; r.failedLogins == robotLoginAttempts {
		r.failedLogins, r.blockedUntil = 0, time.Now().Add(robotBlockTime)
	}
	return login, false
}

func (r *Robot) admit(request simulator.Request) (limit int, admitted bool) {
	key, limit := request.Operation, r.limits.Server
	switch {
	case strings.HasPrefix(request.Path, "/reset"):
		limit = r.limits.Reset
	case !r.sim.quirks.RobotLimitsReadsApart:
		key = "GET /server"
	}
	if limit == 0 {
		return 0, true
	}
	r.calls[key] = slices.DeleteFunc(r.calls[key], func(at time.Time) bool { return time.Since(at) >= time.Hour })
	if len(r.calls[key]) >= limit {
		return limit, false
	}
	r.calls[key] = append(r.calls[key], time.Now())
	return limit, true
}

func (s RobotServer) identity() object {
	return object{"server_number": s.Number, "server_ip": orNull(s.IPv4), "server_ipv6_net": orNull(s.IPv6Net)}
}

func (s RobotServer) render() object {
	shown := s.identity()
	maps.Copy(shown, object{"server_name": s.Name, "product": s.Product, "dc": s.Datacenter, "traffic": "unlimited",
		"status": "ready", "cancelled": false, "paid_until": "2099-12-31", "ip": strings.Fields(s.IPv4), "subnet": nil})
	if s.IPv6Net != "" {
		shown["subnet"] = []object{{"ip": s.IPv6Net, "mask": "64"}}
	}
	return shown
}

func listRobotServers(servers []RobotServer) simulator.Reply {
	return simulator.JSON(http.StatusOK, each(servers, func(s RobotServer) object { return object{"server": s.render()} }))
}

func getRobotServer(servers []RobotServer) simulator.Reply {
	shown := servers[0].render()
	shown["reset"] = !servers[0].NoReset
	return simulator.JSON(http.StatusOK, object{"server": shown})
}

func (s RobotServer) renderReset() object {
	shown := s.identity()
	shown["type"] = []string{"sw", "hw", "man"}
	return shown
}

// listResets does not say which servers are running.
func listResets(servers []RobotServer) simulator.Reply {
	servers = slices.DeleteFunc(servers, func(s RobotServer) bool { return s.NoReset })
	resets := each(servers, func(s RobotServer) object { return object{"reset": s.renderReset()} })
	return simulator.JSON(http.StatusOK, resets)
}

func getReset(servers []RobotServer) simulator.Reply {
	if servers[0].NoReset {
		return robotRefusal(http.StatusNotFound, "RESET_NOT_AVAILABLE", object{})
	}
	shown := servers[0].renderReset()
	shown["operating_status"] = servers[0].OperatingStatus
	return simulator.JSON(http.StatusOK, object{"reset": shown})
}
