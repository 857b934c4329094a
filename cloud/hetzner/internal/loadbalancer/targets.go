package loadbalancer

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

// target is a cloud server, or the address of a Robot server.
type target struct {
	server int64
	// private says that a server is reached in the network.
	private bool
	ip      netip.Addr
}

// The engine knows a backend by its address, and Hetzner knows a server by its ID. So each
// server is given an address that holds its ID, in 100::/64, which is reserved and never routed.
const serverAddressPrefix = 0x0100 << 48

func (t target) addr() netip.Addr {
	if t.server == 0 {
		return t.ip
	}
	var bytes [16]byte
	binary.BigEndian.PutUint64(bytes[:], serverAddressPrefix)
	binary.BigEndian.PutUint64(bytes[8:], uint64(t.server)) //nolint:gosec // IDs are positive.
	return netip.AddrFrom16(bytes)
}

func targetAt(addr netip.Addr, private bool) target {
	bytes := addr.As16()
	if binary.BigEndian.Uint64(bytes[:]) != serverAddressPrefix {
		return target{ip: addr}
	}
	return target{server: int64(binary.BigEndian.Uint64(bytes[8:])), private: private} //nolint:gosec // It was an ID.
}

func (t target) backend(nodePort int) balancer.Backend {
	return balancer.Backend{Addr: t.addr(), NodePort: uint16(nodePort)} //nolint:gosec // It is a port.
}

// key is how the record stores it.
func (t target) key() string {
	if t.server == 0 {
		return t.ip.String()
	}
	return fmt.Sprint(t.server)
}

func (t target) String() string {
	if t.server == 0 {
		return t.ip.String()
	}
	return fmt.Sprint("server ", t.server)
}

func (t target) request() schema.LoadBalancerActionAddTargetRequest {
	if t.server == 0 {
		return schema.LoadBalancerActionAddTargetRequest{
			Type: "ip", IP: &schema.LoadBalancerActionAddTargetRequestIP{IP: t.ip.String()},
		}
	}
	return schema.LoadBalancerActionAddTargetRequest{
		Type: "server", Server: &schema.LoadBalancerActionAddTargetRequestServer{ID: t.server}, UsePrivateIP: &t.private,
	}
}

func (t target) listing() schema.LoadBalancerTarget {
	if t.server == 0 {
		return schema.LoadBalancerTarget{Type: "ip", IP: &schema.LoadBalancerTargetIP{IP: t.ip.String()}}
	}
	return schema.LoadBalancerTarget{
		Type: "server", Server: &schema.LoadBalancerTargetServer{ID: t.server}, UsePrivateIP: t.private,
	}
}

// targetOf returns the zero target for a label selector.
func targetOf(listed schema.LoadBalancerTarget) (t target) {
	switch {
	case listed.Type == "server" && listed.Server != nil:
		t.server, t.private = listed.Server.ID, listed.UsePrivateIP
	case listed.Type == "ip" && listed.IP != nil:
		t.ip, _ = netip.ParseAddr(listed.IP.IP)
	}
	return t
}

// eachTarget yields the targets with their listings. The servers that a label selector picks are left out unless asked for.
func eachTarget(lb *schema.LoadBalancer, selected bool) iter.Seq2[target, schema.LoadBalancerTarget] {
	return func(yield func(target, schema.LoadBalancerTarget) bool) {
		if lb == nil {
			return
		}
		for i, outer := range lb.Targets {
			listings := lb.Targets[i : i+1]
			if selected && outer.Type == "label_selector" {
				listings = outer.Targets
			}
			for _, listing := range listings {
				if t := targetOf(listing); t != (target{}) && !yield(t, listing) {
					return
				}
			}
		}
	}
}

// targetsOf lists, in order, those that were added one by one.
func targetsOf(lb *schema.LoadBalancer) (targets []target) {
	for t := range eachTarget(lb, false) {
		targets = append(targets, t)
	}
	slices.SortFunc(targets, func(a, b target) int { return a.addr().Compare(b.addr()) })
	return targets
}

func countTargets(lb *schema.LoadBalancer) (count int) {
	for range eachTarget(lb, true) {
		count++
	}
	return count
}

// hasTarget pays no heed to how it is reached.
func hasTarget(targets []target, t target) bool {
	return slices.ContainsFunc(targets, func(other target) bool { return other.server == t.server && other.ip == t.ip })
}

func hasPrivateTargets(lb *schema.LoadBalancer) bool {
	for t := range eachTarget(lb, false) {
		if t.private || t.ip.IsPrivate() {
			return true
		}
	}
	return false
}

// inheritsTargets reports whether all of them were added by a controller, and not for this Service alone.
func (s state) inheritsTargets(j *job) bool {
	return wholly(s.lb) || len(s.Marks.Owners) > 0 && !s.Marks.OwnedBy(j.Request.Service.UID)
}

func (s state) ownsTarget(j *job, t target) bool {
	return s.inheritsTargets(j) || slices.Contains(s.addedTargets, t.key())
}

// othersTargets counts those that take up room, and are not the Service's to remove.
func (s state) othersTargets(j *job) int {
	others := countTargets(s.lb)
	for t := range eachTarget(s.lb, false) {
		if s.ownsTarget(j, t) {
			others--
		}
	}
	return others
}

// wantedTarget is a backend of the engine's choice.
type wantedTarget struct {
	target
	balancer.Backend
	// idle is set if its Node has no pod to answer. It may stay, but a new target may get traffic before its first check.
	idle bool
}

type wantedTargets []wantedTarget

// wantedTargets returns the backends of all the ports, since Hetzner's targets serve them all.
// It is empty if they are to stay as they are.
func (f differ) wantedTargets() (wanted wantedTargets) {
	seen := map[netip.Addr]bool{}
	for _, port := range f.desired.Ports {
		for _, b := range port.Backends {
			if !seen[b.Addr] {
				seen[b.Addr] = true
				wanted = append(wanted, wantedTarget{
					targetAt(b.Addr, f.private), b, f.job.Request.Drain.States[b.Label] == cloud.Standby,
				})
			}
		}
	}
	return wanted
}

func (all wantedTargets) find(t target) (wantedTarget, bool) {
	if i := slices.IndexFunc(all, func(w wantedTarget) bool { return w.server == t.server && w.ip == t.ip }); i >= 0 {
		return all[i], true
	}
	return wantedTarget{}, false
}

func (all wantedTargets) toAdd(existing []target) wantedTargets {
	anyBusy := slices.ContainsFunc(all, func(w wantedTarget) bool { return !w.idle })
	return slices.DeleteFunc(slices.Clone(all), func(w wantedTarget) bool {
		return w.KeepOnly || w.idle && anyBusy || hasTarget(existing, w.target)
	})
}

// targetSteps adds before it removes, unless there is no room, or the old targets are a former owner's.
func (f differ) targetSteps() []step {
	wanted := f.wantedTargets()
	if len(wanted) == 0 || f.private && !f.attached() && !(f.foresees() && len(f.joinNetwork()) > 0) {
		return nil
	}
	existing := targetsOf(f.lb)
	var adds, removes, moves []step
	for _, w := range wanted.toAdd(existing) {
		adds = append(adds, f.addTarget(w))
	}
	for _, t := range existing {
		switch w, isWanted := wanted.find(t); {
		case !isWanted && f.ownsTarget(f.job, t):
			removes = append(removes, f.removeTarget(f.lb, t))
		case isWanted && !w.KeepOnly && w.private != t.private:
			moves = append(moves, f.moveTarget(w, t, len(existing) == 1))
		}
	}
	if !f.job.Running {
		for i := range removes {
			removes[i].Phase = balancer.CloseFirst
		}
	}
	// Each move takes a target away, so the next waits until that one is back.
	someMoved := slices.ContainsFunc(existing, func(t target) bool { return t.server != 0 && t.private == f.private })
	if !f.foresees() && len(adds) > 0 || !someMoved && f.refusals.anyOn(f.state) {
		moves = nil
	}
	room := max(min(max(f.size.MaxTargets, f.lb.LoadBalancerType.MaxTargets)-countTargets(f.lb), len(adds)), 0)
	return slices.Concat(adds[:room], removes, adds[room:], moves)
}

func (f differ) addTarget(w wantedTarget) step {
	add := f.start(f.lb, action{"add_target", w.request(), func(lb *schema.LoadBalancer) {
		lb.Targets = append(withoutTarget(lb.Targets, w.target), w.listing())
	}})
	return step{
		Change: cloud.Change{Action: cloud.Create, Target: "target " + cmp.Or(w.Label, w.target.String())},
		Phase:  balancer.Update,
		Do: func(ctx context.Context, s state) (state, error) {
			if f.adopted() {
				if err := f.noteTargets(ctx, w.target); err != nil {
					return s, err
				}
			}
			began := time.Now()
			s, err := add(ctx, s)
			switch {
			case blamesTarget(err):
				f.refusals.add(s, w.Addr, err)
				return s, &balancer.Replan{}
			case cloudapi.Is(err, cloudapi.NotFound):
				// The server may have been deleted since it was listed.
				_, _ = f.servers.Catalog.Since(ctx, began)
				f.refusals.lookAgain()
			}
			return s, err
		},
	}
}

// noteTargets stores that the Service answers for some targets, before they could be taken for someone else's.
func (f differ) noteTargets(ctx context.Context, targets ...target) error {
	for _, t := range targets {
		if noted := f.job.Notes.Targets; !slices.Contains(noted, t.key()) {
			f.job.Notes.Targets = append(slices.Clip(noted), t.key())
		}
	}
	return f.job.Save(ctx)
}

func (d *driver) removeTarget(lb *schema.LoadBalancer, t target) step {
	body := t.request()
	body.UsePrivateIP = nil
	return step{
		Change: cloud.Change{Action: cloud.Delete, Target: "target " + t.String()}, Phase: balancer.Update,
		Do: d.start(lb, action{
			"remove_target", body, func(lb *schema.LoadBalancer) { lb.Targets = withoutTarget(lb.Targets, t) },
		}),
	}
}

// moveTarget removes a server that is to be reached the other way. The next round adds it again.
func (f differ) moveTarget(w wantedTarget, existing target, only bool) step {
	move := f.removeTarget(f.lb, existing)
	move.Change = cloud.Change{
		Action: cloud.Update, Target: "target " + w.Label,
		Details: []string{arrow("use private IP", existing.private, w.private)},
	}
	if only {
		move.Disruption = "the only target is removed, and then added again"
	}
	return move
}

func withoutTarget(listings []schema.LoadBalancerTarget, t target) []schema.LoadBalancerTarget {
	return slices.DeleteFunc(slices.Clone(listings), func(listing schema.LoadBalancerTarget) bool {
		return hasTarget([]target{targetOf(listing)}, t)
	})
}
