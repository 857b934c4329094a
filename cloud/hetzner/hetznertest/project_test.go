package hetznertest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

func TestATokenSeesOneProject(t *testing.T) {
	inWorld(t, func(w *world) {
		ctx, other := w.t.Context(), w.AddProject()
		server := w.AddServer(hetznertest.Server{})
		assert.Nil(t, must(w.client(other.Token()).Server.GetByID(ctx, server.ID)))

		w.MoveServer(server.ID, other)
		assert.Nil(t, must(w.api.Server.GetByID(ctx, server.ID)))
		assert.Equal(t, server.PublicIPv4, must(w.client(other.Token()).Server.GetByID(ctx, server.ID)).PublicNet.IPv4.IP.String())
		assert.Empty(t, w.Actions())

		w.RevokeToken(w.Token())
		assert.Equal(t, "unauthorized", codeOf(w.api.Server.GetByID(ctx, server.ID)))
	})
}

func TestIDsRepeatAcrossProjectsOnlyWithTheSwitch(t *testing.T) {
	for _, repeat := range []bool{false, true} {
		sim := hetznertest.New()
		sim.SetQuirks(hetznertest.Quirks{IDsPerProject: repeat})
		assert.Equal(t, repeat, sim.AddServer(hetznertest.Server{}).ID == sim.AddProject().AddServer(hetznertest.Server{}).ID)
	}
}

func TestTheRateLimitRefillsGradually(t *testing.T) {
	inWorld(t, func(w *world) {
		call := func() ([]*hcloud.Location, *hcloud.Response, error) {
			return w.api.Location.List(w.t.Context(), hcloud.LocationListOpts{})
		}
		w.SetRateLimit(hetznertest.RealRateLimit)
		w.Spend(3598)
		_, response, err := call()
		require.NoError(t, err)
		limit := response.Meta.Ratelimit
		assert.Equal(t, []any{3600, 1, 3599 * time.Second}, []any{limit.Limit, limit.Remaining, time.Until(limit.Reset)})

		assert.Empty(t, codeOf(call()))
		assert.Equal(t, "rate_limit_exceeded", codeOf(call()))
		assert.Equal(t, 3600, w.AddProject().Remaining())
		time.Sleep(time.Second)
		assert.Empty(t, codeOf(call()))
		assert.Equal(t, "rate_limit_exceeded", codeOf(call()))
		time.Sleep(2 * time.Hour)
		assert.Equal(t, 3600, w.Remaining())
	})
}

func TestADeleteBetweenPagesHidesAnItem(t *testing.T) {
	inWorld(t, func(w *world) {
		for range 60 {
			w.AddServer(hetznertest.Server{})
		}
		all, err := w.api.Server.All(w.t.Context())
		require.NoError(t, err)
		require.Len(t, all, 60)

		w.InjectN(simulator.Match{}, simulator.After(func(simulator.Request) { w.DeleteServer(all[0].ID) }), 1)
		again, err := w.api.Server.All(w.t.Context())
		require.NoError(t, err)
		assert.Equal(t, all[51].ID, again[50].ID)
	})
}

func TestARequestInProcessOutlivesItsClient(t *testing.T) {
	inWorld(t, func(w *world) {
		lb := w.balancer(nil)
		w.SetLatency(time.Minute)
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Second)
		defer cancel()
		_, _, err := w.api.LoadBalancer.DeleteWithResult(ctx, lb)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Len(t, w.LoadBalancers(), 1)
		time.Sleep(time.Minute)
		assert.Empty(t, w.LoadBalancers())
	})
}

func TestTheHookSeesEachAcceptedWrite(t *testing.T) {
	inWorld(t, func(w *world) {
		lb := w.balancer(nil)
		var ports []int
		w.AfterWrite(func(simulator.Request) { ports = append(ports, len(w.LoadBalancers()[0].Services)) })
		w.InjectN(simulator.Match{}, simulator.LostReply(), 1)
		assert.Contains(t, codeOf(w.addPort(lb, 81)), "EOF")
		assert.Equal(t, "source_port_already_used", codeOf(w.addPort(lb, 81)))
		w.InjectN(simulator.Match{}, hetznertest.APIError(503, "unavailable"), 1)
		assert.Equal(t, "unavailable", codeOf(w.addPort(lb, 82)))
		w.MustDo("POST", fmt.Sprintf("/load_balancers/%d/actions/delete_service", lb.ID), object{"listen_port": 80})
		assert.Equal(t, []int{2, 1}, ports)
	})
}

func TestRobot(t *testing.T) {
	inWorld(t, func(w *world) {
		user, password := w.Robot.Credentials()
		assert.Regexp(t, `^404 .*SERVER_NOT_FOUND`, w.robot(user, password, "/server"))
		w.Robot.AddServer(hetznertest.RobotServer{Number: 1, OperatingStatus: hetznertest.RobotShutOff})
		w.Robot.AddServer(hetznertest.RobotServer{Number: 2, NoReset: true})
		assert.Regexp(t, `^200 \[{"server":.*"server_number":1.*"server_number":2`, w.robot(user, password, "/server"))
		assert.Regexp(t, `^200 .*"operating_status":"shut off"`, w.robot(user, password, "/reset/1"))
		assert.Regexp(t, `^404 .*RESET_NOT_AVAILABLE`, w.robot(user, password, "/reset/2"))
		admin, secret := w.Robot.AddAdminLogin(2)
		assert.Regexp(t, `^404 .*SERVER_NOT_FOUND`, w.robot(admin, secret, "/server/1"))

		w.Robot.SetLimits(hetznertest.RobotLimits{Server: 1, Reset: 1})
		assert.Regexp(t, `^200`, w.robot(user, password, "/server"))
		assert.Regexp(t, `^403 .*RATE_LIMIT_EXCEEDED`, w.robot(user, password, "/server/1"))
		assert.Regexp(t, `^200`, w.robot(user, password, "/reset/1"))
		w.SetQuirks(hetznertest.Quirks{RobotLimitsReadsApart: true})
		assert.Regexp(t, `^200`, w.robot(user, password, "/server/1"))
		time.Sleep(time.Hour)
		assert.Regexp(t, `^200`, w.robot(user, password, "/server"))

		for range 3 {
			assert.False(t, w.Robot.Blocked())
			assert.Regexp(t, `^401`, w.robot(user, "wrong", "/server"))
		}
		assert.Regexp(t, `^401`, w.robot(user, password, "/reset/1"))
		time.Sleep(10 * time.Minute)
		assert.Regexp(t, `^200`, w.robot(user, password, "/reset/1"))
	})
}
