package nodebalancer

import (
	"context"
	"fmt"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/internal/words"
)

const locked = "NodeBalancerLocked"

// blamesLock goes by the API's answer, since only v4beta may show a lock.
func blamesLock(err error) bool { return cloudapi.Says(err, "lock") }

func lockFailure(nb api.Summary) error {
	return balancer.Failure{Kind: balancer.Stuck, Problem: cloud.Problem{
		Reason: locked, Cause: nb.String() + " has a lock that blocks its deletion", Fix: "remove the lock, or set the preserve annotation",
	}}
}

// rejectInstead keeps new connections from the backends that a lock does not let go, and returns the failure to report.
// Their nodePorts may soon be another Service's. It reads them afresh, since a reply may not have given their IDs.
func (d *driver) rejectInstead(ctx context.Context, s state, ports []port, goes func(balancer.Backend) bool) error {
	var edits, stillServing []string
	for _, p := range ports {
		p, err := d.readBackends(ctx, s, p)
		if err != nil {
			return err
		}
		for _, b := range p.backends {
			if !goes(b.forEngine()) || b.target.Value().mode == linodego.ModeReject {
				continue
			}
			switch rejects, err := d.reject(ctx, s, p, b); {
			case err != nil:
				return err
			case rejects:
				edits = append(edits, fmt.Sprintf("set %s to mode reject", b))
			default:
				stillServing = append(stillServing, fmt.Sprintf("%s of %s", b.address(), p.PortKey))
			}
		}
	}
	failure := partsLockFailure(s.Summary, stillServing)
	if len(edits) == 0 {
		return failure
	}
	return &balancer.Partial{Made: cloud.Change{Action: cloud.Update, Target: s.String(), Details: edits}, Err: failure}
}

// reject reports whether the backend takes the mode. UDP has none, and the API may refuse an address that no Linode has.
func (d *driver) reject(ctx context.Context, s state, p port, b portBackend) (bool, error) {
	if p.UDP {
		return false, nil
	}
	_, err := d.client.UpdateBackend(ctx, s.ID, p.id, b.id, linodego.NodeBalancerNodeUpdateOptions{Mode: linodego.ModeReject})
	if cloudapi.Is(err, cloudapi.Rejected) {
		return false, nil
	}
	return err == nil, err
}

func partsLockFailure(nb api.Summary, stillServing []string) error {
	outcome := "Those that should go get no new connections"
	if len(stillServing) > 0 {
		outcome = "Traffic may still go to " + words.Some(stillServing)
	}
	return balancer.Failure{Kind: balancer.Stuck, Problem: cloud.Problem{
		Reason: locked, Cause: fmt.Sprintf("%s has a lock that blocks the deletion of its ports and backends. %s", nb, outcome),
		Fix: "have an administrator replace the lock with cannot_delete, which keeps only the NodeBalancer",
	}}
}

// deletePort is for a port whose backends are all to go.
func (d *driver) deletePort(ctx context.Context, s state, p port) error {
	err := cloudapi.Deleted(d.client.DeletePort(ctx, s.ID, p.id))
	if blamesLock(err) {
		return d.rejectInstead(ctx, s, []port{p}, func(balancer.Backend) bool { return true })
	}
	return err
}
