// Package original keeps a copy of a cluster, made from a snapshot of its etcd, from acting on the original's cloud.
//
// Every UID in a copy is the same, so the evidence comes from outside etcd. The leader records on its lease which
// machines the cluster has, and a process competes for that lease only with proof that it is in the same cluster.
//
//	record.go   what the leader stores
//	machine.go  how a machine is recognised
//	await.go    the proofs, and the wait for one
//	gone.go     the one proof that comes from the cloud
package original

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
)

const (
	annotation = "mooring-ccm.github.io/machines"
	// mostMachines keeps the lease small, since it is written every few seconds.
	mostMachines = 64
)

// record is the annotation's value. It holds only digests.
type record struct {
	// Leader stands for the leader's machine together with the address of its API server.
	Leader string   `json:"leader"`
	Nodes  []string `json:"nodes,omitempty"`
}

// recordOf returns an empty record for one that cannot be read, which then proves nothing.
func recordOf(lease *coordinationv1.Lease) (r record, stored bool) {
	text, stored := lease.Annotations[annotation]
	if json.Unmarshal([]byte(text), &r) != nil {
		return record{}, stored
	}
	return r, stored
}

func (r record) knows(node *v1.Node) bool { return slices.Contains(r.Nodes, machineOf(node)) }

// newRecord prefers the Nodes on which the next leader is likely to run.
func newRecord(here place, nodes []*v1.Node) record {
	rank := func(node *v1.Node) int {
		if here.isOn(node) {
			return 0
		}
		if _, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]; controlPlane {
			return 1
		}
		return 2
	}
	slices.SortFunc(nodes, func(a, b *v1.Node) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name)) })
	r := record{Leader: here.digest}
	for _, node := range nodes[:min(len(nodes), mostMachines)] {
		if machine := machineOf(node); machine != "" {
			r.Nodes = append(r.Nodes, machine)
		}
	}
	return r
}

// KeepRecord keeps the record current for as long as this process leads.
func (g *Guard) KeepRecord(ctx context.Context) {
	if !g.election.LeaderElect {
		return
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := g.store(ctx, newRecord(g.here, g.nodes())); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "The cluster's machines cannot be recorded on the lease")
		}
	}, g.election.LeaseDuration.Duration)
}

func (g *Guard) store(ctx context.Context, r record) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := g.readLease(ctx)
		if err != nil || lease.Annotations[annotation] == string(text) {
			return err
		}
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotation, string(text))
		_, err = g.env.Client.CoordinationV1().Leases(lease.Namespace).Update(ctx, lease, metav1.UpdateOptions{})
		return err
	})
}
