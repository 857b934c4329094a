//go:build linux

package lab

import (
	"fmt"
	"slices"
	"strings"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// evictedPreStop is how long an evicted pod goes on serving.
	evictedPreStop = 5 * time.Second
	// longestWait bounds the waits that the product's own delays make longer than the harness allows.
	longestWait = 6 * time.Minute
)

// Kubectl is the real kubectl, at work as the administrator.
type Kubectl struct {
	lab *Lab
	*daemon
}

// StartKubectl returns at once.
func (l *Lab) StartKubectl(args ...string) *Kubectl {
	l.Note("running kubectl %s", strings.Join(args, " "))
	process, err := l.router.start("kubectl", append(args, "--kubeconfig="+l.Kubeconfig(), "--cache-dir="+l.tempDir())...)
	l.Must(err)
	return &Kubectl{l, process}
}

// WaitOutput waits until kubectl has printed the text.
func (k *Kubectl) WaitOutput(text string) {
	k.lab.Until(fmt.Sprintf("kubectl prints %q", text), func() bool { return strings.Contains(k.log(), text) })
}

// Wait fails the scenario unless kubectl succeeds. Meanwhile the pods that it evicts are ended and replaced.
func (k *Kubectl) Wait() {
	k.lab.WaitLong("kubectl ends", func() bool {
		k.lab.endEvictedPods()
		return k.exited.Load()
	})
	lines := slices.DeleteFunc(strings.Split(k.log(), "\n"), func(line string) bool { return strings.HasPrefix(line, "evicting") })
	k.lab.Note("kubectl ends:\n%s", strings.TrimSpace(strings.Join(slices.Compact(lines), "\n")))
	k.lab.Must(k.exitErr)
}

// Evict empties a Node as an autoscaler does: it asks again after each 429, and returns once the pods are gone.
func (l *Lab) Evict(node *Node) {
	l.WaitLong(node.Name+" has no pod", func() bool {
		for _, pod := range l.PodsOn(node) {
			err := l.podAPI().EvictV1(l.Ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}})
			if !apierrors.IsTooManyRequests(err) {
				l.Must(err)
			}
		}
		l.endEvictedPods()
		return len(l.PodsOn(node)) == 0
	})
}

// endEvictedPods plays the kubelets for the pods that the API server has marked, and the ReplicaSet that replaces them.
func (l *Lab) endEvictedPods() {
	evicted := slices.DeleteFunc(slices.Clone(l.pods), func(pod *Pod) bool {
		object, err := l.podAPI().Get(l.Ctx, pod.Name, metav1.GetOptions{})
		l.Must(err)
		return object.DeletionTimestamp == nil
	})
	if len(evicted) == 0 {
		return
	}
	preStopEnds := time.Now().Add(evictedPreStop)
	l.markTerminating(evicted)
	for range evicted {
		l.AddPods(l.schedule())
	}
	l.FlowFor(time.Until(preStopEnds))
	l.shutDown(evicted)
}

// schedule picks the Node with the fewest pods, of those that take one.
func (l *Lab) schedule() *Node {
	open := slices.DeleteFunc(slices.Clone(l.Nodes), func(node *Node) bool {
		spec := l.Node(node.Node).Spec
		return spec.Unschedulable || len(spec.Taints) > 0
	})
	if len(open) == 0 {
		l.t.Fatalf("no Node takes a pod")
	}
	return slices.MinFunc(open, func(a, b *Node) int { return len(l.PodsOn(a)) - len(l.PodsOn(b)) })
}

// WaitLong is Until for what may take minutes.
func (l *Lab) WaitLong(claim string, holds func() bool) {
	for deadline := time.Now().Add(longestWait); !holds(); time.Sleep(followPeriod) {
		if time.Now().After(deadline) {
			l.t.Fatalf("gave up waiting until %s", claim)
		}
	}
}
