package hetznertest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

func TestAnActionTakesItsTimeAndLocksOnlyItsResource(t *testing.T) {
	inWorld(t, func(w *world) {
		lb, other := w.balancer(nil), w.balancer(nil)
		w.SetActionTime(time.Minute)
		action := must(w.addPort(lb, 81))
		assert.Equal(t, "locked", codeOf(w.addPort(lb, 82)))
		assert.Empty(t, codeOf(w.addPort(other, 82)))

		require.NoError(t, w.api.Action.WaitFor(w.t.Context(), action))
		finished := must(w.api.Action.GetByID(w.t.Context(), action.ID))
		assert.Equal(t, time.Minute, finished.Finished.Sub(finished.Started))
		assert.Empty(t, codeOf(w.addPort(lb, 82)))

		network := w.AddNetwork(hetznertest.Network{})
		w.Occupy(network.ID, time.Hour)
		join := hcloud.LoadBalancerAttachToNetworkOpts{Network: &hcloud.Network{ID: network.ID}}
		assert.Equal(t, "conflict", codeOf(w.api.LoadBalancer.AttachToNetwork(w.t.Context(), other, join)))
	})
}

func TestAFailedActionChangesNothing(t *testing.T) {
	for _, quirks := range []hetznertest.Quirks{{}, {ChangesShowLate: true, FailedCreateLeavesBalancer: true}} {
		inWorld(t, func(w *world) {
			ctx := w.t.Context()
			w.SetQuirks(quirks)
			lb := w.balancer(nil)
			w.FailActions("add_service", "server_error", 1)
			assert.ErrorContains(t, w.api.Action.WaitFor(ctx, must(w.addPort(lb, 81))), "server_error")
			assert.Len(t, w.read(lb).Services, 1)
			assert.NoError(t, w.api.Action.WaitFor(ctx, must(w.addPort(lb, 81))))
			assert.Len(t, w.read(lb).Services, 2)

			w.FailActions("create_load_balancer", "server_error", 1)
			created := must(w.api.LoadBalancer.Create(ctx, hcloud.LoadBalancerCreateOpts{
				Name: "doomed", LoadBalancerType: &hcloud.LoadBalancerType{ID: 1}, Location: &hcloud.Location{Name: "fsn1"}}))
			assert.Error(t, w.api.Action.WaitFor(ctx, created.Action))
			assert.Equal(t, quirks.FailedCreateLeavesBalancer, w.read(created.LoadBalancer) != nil)
		})
	}
}

func TestOfTwoOverlappingActionsThatClashTheLaterFails(t *testing.T) {
	inWorld(t, func(w *world) {
		w.SetQuirks(hetznertest.Quirks{ActionsOverlap: true, ChangesShowLate: true})
		lb := w.balancer(nil)
		w.SetActionTime(time.Second)
		first, second := must(w.addPort(lb, 81)), must(w.addPort(lb, 81))
		assert.NoError(t, w.api.Action.WaitFor(w.t.Context(), first))
		assert.ErrorContains(t, w.api.Action.WaitFor(w.t.Context(), second), "source_port_already_used")
		assert.Len(t, w.read(lb).Services, 2)
	})
}

func TestADeletionIsListedUntilItIsForgotten(t *testing.T) {
	inWorld(t, func(w *world) {
		w.SetQuirks(hetznertest.Quirks{ActionRetention: time.Hour})
		w.balancer(nil)
		first, second := w.AddServer(hetznertest.Server{}), w.AddServer(hetznertest.Server{})
		w.DeleteServer(first.ID)
		time.Sleep(time.Minute)
		w.DeleteServer(second.ID)
		newestFirst := func() (deleted []int64) {
			options := hcloud.ActionListOpts{Sort: []string{"started:desc"}, Status: []hcloud.ActionStatus{"success"}}
			for _, action := range must(w.api.Server.Action.List(w.t.Context(), options)) {
				deleted = append(deleted, action.Resources[0].ID)
			}
			return deleted
		}
		assert.Equal(t, []int64{second.ID, first.ID}, newestFirst())
		time.Sleep(59 * time.Minute)
		assert.Equal(t, []int64{second.ID}, newestFirst())
	})
}

func TestAManagedCertificateCanFailAndBeRetried(t *testing.T) {
	inWorld(t, func(w *world) {
		ctx := w.t.Context()
		w.SetActionTime(time.Minute, "create_certificate")
		w.FailActions("create_certificate", "dns_zone_not_found", 1)
		created := must(w.api.Certificate.CreateCertificate(ctx,
			hcloud.CertificateCreateOpts{Name: "web", Type: "managed", DomainNames: []string{"*.example.com"}}))
		status := func() *hcloud.CertificateStatus { return must(w.api.Certificate.GetByName(ctx, "web")).Status }
		assert.EqualValues(t, "pending", status().Issuance)
		assert.Equal(t, "unsupported_error", codeOf(w.api.Certificate.RetryIssuance(ctx, created.Certificate)))

		time.Sleep(time.Minute)
		assert.EqualValues(t, "dns_zone_not_found", status().Error.Code)
		must(w.api.Certificate.RetryIssuance(ctx, created.Certificate))
		assert.EqualValues(t, "completed", status().Issuance)
		assert.Contains(t, string(w.MustDo("GET", fmt.Sprint("/certificates/", created.Certificate.ID), nil)), "BEGIN CERTIFICATE")
	})
}
