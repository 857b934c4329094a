package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/robot"
)

// Instances implements cloud.Instances and cloud.Expecter.
type Instances struct {
	Options
	Catalog *Catalog
	Network *Network
	// Robot is nil without Robot's credentials.
	Robot *robot.Client
}

// Lookup implements cloud.Instances.
func (i Instances) Lookup(ctx context.Context, node *v1.Node) (*cloud.Instance, error) {
	ref, err := RefOf(node)
	if err != nil {
		return nil, err
	}
	if ref.Robot {
		return i.lookupRobot(ctx, node, ref)
	}
	network, err := i.Network.ID(ctx)
	if err != nil {
		return nil, err
	}
	list, err := i.listFor(ctx, node, ref)
	if err != nil {
		return nil, err
	}
	if server := list.ByID[ref.ID]; server != nil {
		return i.describeCloud(server, network, list.Witness), nil
	}
	return nil, notVisible(node, ref, "check that HCLOUD_TOKEN is of the cluster's project, and that the server was not moved")
}

// listFor returns a list that is newer than a new Node, whose server may have joined the network a moment ago.
func (i Instances) listFor(ctx context.Context, node *v1.Node, ref Ref) (*List, error) {
	if hasTaint(node, cloudproviderapi.TaintExternalCloudProvider) {
		return i.Catalog.Awaiting(ctx, i.arrival(node))
	}
	return i.Catalog.Settled(ctx, ref.ID)
}

func notVisible(node *v1.Node, ref Ref, fix string) cloud.Problem {
	return cloud.Problem{
		Reason: "InstanceNotVisible", Cause: fmt.Sprintf("Node %s is %s, which Hetzner does not list", node.Name, ref),
		Fix: fix,
	}
}

func (i Instances) lookupRobot(ctx context.Context, node *v1.Node, ref Ref) (*cloud.Instance, error) {
	server, _, err := i.findRobot(ctx, node, ref, time.Time{})
	if err == nil && server.Name != node.Name {
		// It may have been given this Node's name since it was listed.
		server, _, err = i.findRobot(ctx, node, ref, i.arrival(node))
	}
	if err != nil {
		return nil, err
	}
	if server.Name != node.Name {
		return nil, renamed(node, ref, server)
	}
	instance := i.describeRobot(server)
	instance.ProviderID = node.Spec.ProviderID
	if i.ForwardInternalIPs {
		i.forwardInternalIPs(instance, node)
	}
	return instance, nil
}

// RobotServer returns the Robot server that a Node's providerID names.
func (i Instances) RobotServer(ctx context.Context, node *v1.Node, ref Ref) (robot.Server, error) {
	server, _, err := i.findRobot(ctx, node, ref, time.Time{})
	return server, err
}

// findRobot also returns when the list was read, which is after the moment if Robot's rate limit allows.
func (i Instances) findRobot(
	ctx context.Context, node *v1.Node, ref Ref, moment time.Time,
) (robot.Server, time.Time, error) {
	if i.Robot == nil {
		return robot.Server{}, time.Time{}, cloud.Problem{
			Reason: "RobotNotConfigured", Cause: fmt.Sprintf("Node %s is %s, and there is no login for Robot",
				node.Name, ref),
			Fix: "set ROBOT_ENABLED=true, ROBOT_USER and ROBOT_PASSWORD",
		}
	}
	isIt := func(server robot.Server) bool { return server.Number == ref.ID }
	list, err := i.Robot.ServersSince(ctx, moment)
	if err == nil && !slices.ContainsFunc(list.Servers, isIt) {
		list, err = i.Robot.ServersSince(ctx, i.Catalog.FirstAsked(ref))
	}
	if err != nil {
		return robot.Server{}, time.Time{}, err
	}
	if at := slices.IndexFunc(list.Servers, isIt); at >= 0 {
		return list.Servers[at], list.Read, nil
	}
	return robot.Server{}, time.Time{}, notVisible(node, ref,
		"check that ROBOT_USER is the account's web service user, and that the server was not transferred")
}

func renamed(node *v1.Node, ref Ref, server robot.Server) cloud.Problem {
	return cloud.Problem{
		Reason: "RobotServerRenamed",
		Cause: fmt.Sprintf("Node %s is %s, whose name is now %q, so it may have been given to another cluster",
			node.Name, ref, server.Name),
		Fix: "give the server its Node's name in Robot; or, where Cluster API reuses servers, set --robot-renamed-is-gone",
	}
}
