package original

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	componentconfig "k8s.io/component-base/config"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/notice"
	"github.com/mooring-ccm/mooring/internal/backoff"
	"github.com/mooring-ccm/mooring/internal/readiness"
)

// cloudCheckPeriod is long, since a copy spends the original's rate limits.
const cloudCheckPeriod = time.Minute

// Guard is one process's check that it is in the original cluster.
type Guard struct {
	env      controllers.Environment
	election componentconfig.LeaderElectionConfiguration
	here     place
	// cluster returns what the controllers' caches hold.
	cluster func() cloud.ClusterState

	// firstLease and firstReports are as this process first saw them. Any change since was made here, not in a snapshot.
	firstLease   *coordinationv1.Lease
	firstReports map[string]metav1.Time
}

// New returns the Guard of a process that uses the API server at this address.
func New(env controllers.Environment, apiServer string, cluster func() cloud.ClusterState) *Guard {
	return &Guard{
		env: env, election: env.Upstream.Generic.LeaderElection, here: placeIn(os.DirFS("/"), apiServer), cluster: cluster,
	}
}

func (g *Guard) nodes() []*v1.Node { return g.cluster().Nodes }

func (g *Guard) readLease(ctx context.Context) (*coordinationv1.Lease, error) {
	return g.env.Client.CoordinationV1().Leases(g.election.ResourceNamespace).Get(ctx, g.election.ResourceName, metav1.GetOptions{})
}

// NoteLease comes before the process is ready, so that it sees a leader that a rollout then stops.
func (g *Guard) NoteLease(ctx context.Context) {
	if !g.election.LeaderElect {
		return
	}
	if lease, err := g.readLease(ctx); err == nil {
		g.firstLease = lease
	}
}

// Await waits for proof that this is no copy, and returns false if it is stopped first. The caches must be full.
// Without an election there is no lease to hold a record, and so no wait.
func (g *Guard) Await(ctx context.Context) bool {
	if !g.election.LeaderElect {
		return true
	}
	waiting := promauto.With(g.env.Metrics).NewGauge(prometheus.GaugeOpts{
		Name: "mooring_possible_copy", Help: "1 while this process does nothing, since its cluster may be a copy of another.",
	})
	defer waiting.Set(0)
	// Until then a leader may yet renew the lease, as it does for any standby.
	nextCloudCheck := time.Now().Add(g.election.LeaseDuration.Duration)
	warnings := notice.NewBoard(g.env.Recorder)
	for {
		proof, err := g.findProof(ctx)
		if err == nil && proof == "" && time.Now().After(nextCloudCheck) {
			nextCloudCheck = time.Now().Add(cloudCheckPeriod)
			if proof = g.proveOriginalGone(ctx); proof == "" {
				waiting.Set(1)
				g.warn(ctx, warnings)
			}
		}
		if proof != "" {
			klog.FromContext(ctx).Info("Joining the election", "because", proof)
			return true
		}
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "The lease cannot be read")
		}
		if backoff.Sleep(ctx, g.election.RetryPeriod.Duration) != nil {
			return false
		}
	}
}

// findProof returns what shows that this is the cluster that the lease records, or "". It makes no call to the cloud.
func (g *Guard) findProof(ctx context.Context) (string, error) {
	lease, err := g.readLease(ctx)
	if apierrors.IsNotFound(err) {
		return "there is no lease yet", nil
	} else if err != nil {
		return "", err
	}
	if g.firstLease == nil {
		g.firstLease = lease
	}
	r, stored := recordOf(lease)
	switch {
	case !stored:
		return "the lease records no machines", nil
	case r.Leader == g.here.digest:
		return "the last leader ran on this machine", nil
	case !lease.Spec.RenewTime.Equal(g.firstLease.Spec.RenewTime):
		// No process takes the lease without proof of its own.
		return "a leader has renewed the lease", nil
	}
	return g.proofInNodes(r), nil
}

// proofInNodes rests on a kubelet serving only one cluster. That a Node is Ready says nothing: it is in a snapshot too.
func (g *Guard) proofInNodes(r record) string {
	reports := map[string]metav1.Time{}
	for _, node := range g.nodes() {
		if !r.knows(node) {
			continue
		}
		ready := readiness.Condition(node)
		reports[node.Name] = ready.LastHeartbeatTime
		reported := g.firstReports != nil && ready.LastHeartbeatTime.After(g.firstReports[node.Name].Time)
		// The status Unknown is written by kube-controller-manager.
		byKubelet := ready.Status != v1.ConditionUnknown
		switch {
		case g.here.isOn(node):
			return "this process runs on the recorded machine of Node " + node.Name
		case reported && byKubelet:
			return "the recorded machine of Node " + node.Name + " reports to this API server"
		}
	}
	if g.firstReports == nil {
		g.firstReports = reports
	}
	return ""
}

func (g *Guard) warn(ctx context.Context, warnings *notice.Board) {
	problem := g.problem("This process neither runs on nor hears from a machine that the last leader knew, so it does nothing")
	klog.FromContext(ctx).Info(problem.Error(), "reason", problem.Reason)
	if lease := notice.Lease(g.env); lease != nil {
		// With the UID, kubectl describe shows it.
		lease.UID = g.firstLease.UID
		warnings.Post(lease, problem)
	}
}

// Doubt is for a command. It returns a problem if the cluster may be a copy, which is while nobody leads it.
func (g *Guard) Doubt(ctx context.Context) *cloud.Problem {
	if !g.election.LeaderElect {
		return nil
	}
	lease, err := g.readLease(ctx)
	if err != nil || lease.Spec.RenewTime == nil {
		return nil
	}
	r, stored := recordOf(lease)
	expired := time.Since(lease.Spec.RenewTime.Time) > time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second
	if !stored || !expired || r.Leader == g.here.digest {
		return nil
	}
	return new(g.problem("No controller has led since " + lease.Spec.RenewTime.UTC().Format(time.RFC3339) +
		", so no leftovers are listed. Either none runs, or it is waiting"))
}

func (g *Guard) problem(symptom string) cloud.Problem {
	return cloud.Problem{
		Reason: "PossibleCopy",
		Cause:  symptom + ". This cluster may be a copy from an etcd snapshot, whose original still uses the same cloud resources",
		Fix: fmt.Sprintf("if no other cluster runs from this data, run kubectl --namespace %s annotate lease %s %s-; "+
			"in a copy, do that only once the controller's credentials cannot change the original's resources",
			g.election.ResourceNamespace, g.election.ResourceName, annotation),
	}
}
