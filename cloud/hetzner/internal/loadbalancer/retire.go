package loadbalancer

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

// someNodePort stands for those that the targets were reached at, once the ports are gone.
const someNodePort = 30000

// Disconnect deletes a Service's ports first. That ends all their traffic with the fewest
// actions, and is the only way where a label selector or someone else's targets lead to the Nodes too.
func (d *driver) Disconnect(s state, goes func(balancer.Backend) bool) (steps []step) {
	leadsAway := func(p port) bool {
		for t := range eachTarget(s.lb, true) {
			if goes(t.backend(p.DestinationPort)) {
				return true
			}
		}
		return goes(target{}.backend(p.DestinationPort))
	}
	remaining, nodePorts := 0, []int{someNodePort}
	for _, p := range portsOf(s.lb) {
		switch {
		case !ownsPort(s.lb, p.ListenPort):
		case leadsAway(p):
			closing := balancer.Closing{
				PortKey: balancer.PortKey{Number: p.ListenPort}, Why: "it leads to a nodePort that is given up",
			}
			change := closing.Change()
			change.Target += " of " + s.Title
			nodePorts = append(nodePorts, p.DestinationPort)
			steps = append(steps, step{Change: change, Do: d.deletePort(s.lb, p.ListenPort)})
		default:
			remaining++
		}
	}
	for _, t := range targetsOf(s.lb) {
		added := wholly(s.lb) || slices.Contains(s.addedTargets, t.key())
		goesAt := func(nodePort int) bool { return goes(t.backend(nodePort)) }
		if remaining == 0 && added && slices.ContainsFunc(nodePorts, goesAt) {
			steps = append(steps, d.removeTarget(s.lb, t))
		}
	}
	return steps
}

func (d *driver) Release(_ *job, b balancer.Balancer, marks balancer.Marks) step {
	return step{
		Change: cloud.Change{Action: cloud.Update, Target: b.Title},
		Do: func(ctx context.Context, s state) (state, error) {
			read, err := d.inventory.since(ctx, b.ID, time.Time{})
			if err != nil {
				return s, err
			}
			labels := labelsFor(read.lb, marks, nil)
			return d.update(read.lb, schema.LoadBalancerUpdateRequest{Labels: &labels})(ctx, s)
		},
	}
}

// Teardown ends in a wait unless the delete has ended at once. The engine then comes back, and finds it gone.
func (d *driver) Teardown(ctx context.Context, j *job, b balancer.Balancer, run func(step) error) (state, error) {
	lb, path := nativeOf(b), fmt.Sprintf("/%s/%d", collection, b.ID)
	key := keyOf(http.MethodDelete, path)
	err := run(step{
		Change: cloud.Change{
			Action: cloud.Delete, Target: b.Title, Disruption: "its connections are cut, and its addresses are given up",
			Product: productOf(lb.LoadBalancerType.Name, lb.Location.Name),
		},
		Deletes: true,
		Do: func(ctx context.Context, s state) (state, error) {
			return s, d.setbacks.attempt(key, func() error {
				var reply schema.ActionGetResponse
				err := d.client.Call(ctx, http.MethodDelete, path, nil, &reply)
				if err == nil {
					d.inventory.follow(b.ID, running{action: d.client.Actions.Follow(reply.Action), request: key})
				}
				return cloudapi.Deleted(err)
			})
		},
	})
	if err == nil && !j.Request.DryRun {
		if err = d.inventory.awaitAction(ctx, b.ID); err == nil {
			// An action that has ended may have failed.
			err = d.setbacks.attempt(key, func() error { return nil })
		}
	}
	return state{reading: reading{Balancer: b}}, err
}

// cleanUpCertificates deletes those that a controller made for the Service, once nothing uses them.
func (d *driver) cleanUpCertificates(
	ctx context.Context, j *job, after balancer.Retirement[state], run func(step) error,
) error {
	leaving := j.Request.Leaving
	spare := slices.ContainsFunc(j.Notes.Certificates, func(name string) bool { return !j.Spec.needed[name] })
	if !spare && !usesTLS(j.Spec.Spec) || !leaving && j.Spec.needed == nil {
		return nil
	}
	all, err := d.store.since(ctx, time.Now().Add(-certificatesAge))
	letGo := func(c certificate) bool {
		return slices.Contains(j.Notes.Certificates, c.Name) && !j.Spec.needed[c.Name] && !serves(after.Kept.lb, c)
	}
	if err == nil && (leaving || slices.ContainsFunc(all, letGo)) {
		// Who else uses it must be known afresh, or the last two Services would each leave it to the other.
		all, err = d.store.since(ctx, j.Began)
	}
	if err != nil {
		return err
	}
	var noted []string
	remaining := slices.Clone(all)
	for _, c := range all {
		isNoted := slices.Contains(j.Notes.Certificates, c.Name)
		switch {
		case c.Labels[uidLabel] != string(j.Request.Service.UID) && !(isNoted && c.byController()):
		case j.Spec.needed[c.Name], serves(after.Kept.lb, c):
			noted = append(noted, c.Name)
		case usedElsewhere(c, j, after), after.OwnRemains && c.Type == "managed":
			// The next Service on a load balancer that is kept will want the same domains.
		default:
			if err := run(d.deleteCertificate(c)); err != nil {
				return err
			}
			remaining = slices.DeleteFunc(remaining, func(other certificate) bool { return other.ID == c.ID })
		}
	}
	j.Notes.Certificates = slices.DeleteFunc(slices.Clone(j.Notes.Certificates), func(name string) bool {
		return !slices.Contains(noted, name) && !j.Spec.needed[name]
	})
	return d.endInterimName(j, remaining, run)
}

// endInterimName gives a managed certificate the name that its predecessor has freed. After a rollback, Hetzner's
// controller would otherwise create a second one under that name, and then fail to choose between the two.
func (d *driver) endInterimName(j *job, all []certificate, run func(step) error) error {
	name, interim := managedNames(j)
	own := findCertificate(all, func(c certificate) bool {
		return c.Name == interim && j.Spec.needed[interim] && c.Labels[uidLabel] == string(j.Request.Service.UID)
	})
	if own == nil || slices.ContainsFunc(all, func(c certificate) bool { return c.Name == name }) {
		return nil
	}
	return run(step{
		Change: cloud.Change{Action: cloud.Update, Target: "certificate " + interim, Details: []string{"rename it " + name}},
		Do: func(ctx context.Context, s state) (state, error) {
			j.Notes.noteCertificate(name)
			body := schema.CertificateUpdateRequest{Name: &name}
			return s, d.store.noteWrite(d.client.Call(ctx, http.MethodPut, fmt.Sprint("/certificates/", own.ID), body, nil))
		},
		SeeksItself: true,
	})
}

func serves(lb *schema.LoadBalancer, c certificate) bool {
	return slices.ContainsFunc(portsOf(lb), func(p port) bool { return slices.Contains(certificatesOn(&p), c.ID) })
}

// usedElsewhere leaves out the Service's own load balancers, which may have let go of it since the list was read.
func usedElsewhere(c certificate, j *job, after balancer.Retirement[state]) bool {
	return slices.ContainsFunc(c.UsedBy, func(user schema.CertificateUsedByRef) bool {
		deleted := slices.ContainsFunc(after.Deleted, func(s state) bool { return int64(s.ID) == user.ID })
		return !deleted && int64(j.Balancer.ID) != user.ID
	})
}

func (d *driver) deleteCertificate(c certificate) step {
	return step{
		Change: cloud.Change{Action: cloud.Delete, Target: "certificate " + c.Name, Details: []string{"nothing uses it"}},
		Do: func(ctx context.Context, s state) (state, error) {
			err := d.store.noteWrite(d.client.Call(ctx, http.MethodDelete, fmt.Sprint("/certificates/", c.ID), nil, nil))
			return s, cloudapi.Deleted(err)
		},
		SeeksItself: true,
	}
}
