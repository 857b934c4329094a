package server

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	v1 "k8s.io/api/core/v1"
	upstreamservice "k8s.io/cloud-provider/controllers/service"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/api"
	"github.com/mooring-ccm/mooring/internal/readiness"
)

// Presence implements cloud.Instances.
func (i Instances) Presence(ctx context.Context, node *v1.Node, witness string) cloud.Presence {
	ref, err := RefOf(node)
	if err != nil {
		return unknown(err)
	}
	if ref.Robot {
		return i.robotPresence(ctx, node, ref)
	}
	list, err := i.Catalog.Awaiting(ctx, i.downSince(node))
	if err != nil {
		return unknown(err)
	}
	if server := list.ByID[ref.ID]; server != nil {
		i.Catalog.notFound.Forget(ref.ID)
		return cloud.Presence{Existence: cloud.Present, PoweredOff: server.Off}
	}
	return i.Catalog.unlistedPresence(ctx, missingServer(node, ref, witness))
}

// missingServer gathers what a Node tells of its server. A kubelet's silence tells
// nothing: a server that is moved leaves the private network, and may be cut off by that.
func missingServer(node *v1.Node, ref Ref, witness string) api.Missing {
	ready := readiness.Condition(node)
	missing := api.Missing{ID: ref.ID, Witness: witness, LastAlive: ready.LastHeartbeatTime.Time}
	// Only a kubelet sets these two. Once it is silent, Kubernetes sets Unknown.
	if ready.Status == v1.ConditionTrue || ready.Status == v1.ConditionFalse {
		missing.StillAlive = "its kubelet still reports"
	}
	if hasTaint(node, upstreamservice.ToBeDeletedTaint) {
		missing.Unneeded = "the autoscaler had marked its Node for deletion"
	}
	return missing
}

func hasTaint(node *v1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == key })
}

// unlistedPresence reads the server by its ID, since a list can hide one. After
// the first 404 it does so only to complete a proof, so that Nodes that are kept cost no calls of their own.
func (c *Catalog) unlistedPresence(ctx context.Context, missing api.Missing) cloud.Presence {
	ctx = c.client.Token.Pin(ctx)
	proof, unproven := c.client.DeletedServers.Prove(ctx, missing)
	notFound := c.notFound.Use(missing.ID, func() *atomic.Bool { return new(atomic.Bool) })
	if unproven != nil && notFound.Load() {
		return unknown(unproven)
	}
	switch server, err := api.Get[schema.Server](ctx, c.client, "servers", missing.ID); {
	case err == nil:
		return cloud.Presence{Existence: cloud.Present, PoweredOff: newServer(*server).Off}
	case !cloudapi.Is(err, cloudapi.NotFound):
		return unknown(cloudapi.Explain(err, "Server %d cannot be read", missing.ID))
	case unproven != nil:
		notFound.Store(true)
		return unknown(unproven)
	}
	return cloud.Presence{Existence: cloud.Gone, Proof: proof}
}

// robotPresence never takes absence for deletion: a server may have been
// transferred to another account, and a server's own admin login sees no other server.
func (i Instances) robotPresence(ctx context.Context, node *v1.Node, ref Ref) cloud.Presence {
	down := i.downSince(node)
	server, read, err := i.findRobot(ctx, node, ref, down)
	switch {
	case err != nil:
		return unknown(err)
	case server.Name == node.Name:
		return cloud.Presence{Existence: cloud.Present, PoweredOff: i.Robot.PoweredOff(ctx, ref.ID)}
	case i.RenamedIsGone && !read.Before(down):
		// An older list may be from before the server was given this Node's name.
		return cloud.Presence{Existence: cloud.Gone, Proof: fmt.Sprintf("Robot now names it %q", server.Name)}
	}
	return unknown(renamed(node, ref, server))
}

// downSince returns when this process was first asked about a Node since its readiness last changed.
func (i Instances) downSince(node *v1.Node) time.Time {
	since := readiness.Condition(node).LastTransitionTime
	return i.Catalog.FirstAsked(fmt.Sprint("down ", node.Name, node.UID, since.String()))
}

func unknown(err error) cloud.Presence {
	return cloud.Presence{Problem: cloud.AsProblem(err, "CloudCallFailed")}
}
