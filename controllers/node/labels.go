package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
	"github.com/mooring-ccm/mooring/internal/words"
)

// labeler keeps the provider's labels and annotations current. Upstream applies labels once and annotations never.
type labeler struct {
	*describer
	queue workqueue.TypedDelayingInterface[string]
}

func newLabeler(d *describer) labeler {
	return labeler{d, workqueue.NewTypedDelayingQueue[string]()}
}

func (l labeler) start(ctx context.Context) error {
	context.AfterFunc(ctx, l.queue.ShutDown)
	for range l.env.Upstream.NodeController.ConcurrentNodeSyncs {
		go func() {
			for name, stopped := l.queue.Get(); !stopped; name, stopped = l.queue.Get() {
				l.refresh(ctx, name)
				l.queue.Done(name)
			}
		}()
	}
	_, err := l.nodes.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { l.queue.Add(object.(*v1.Node).Name) },
		UpdateFunc: func(oldObject, newObject any) {
			old, node := oldObject.(*v1.Node), newObject.(*v1.Node)
			if view.Waiting(old) != view.Waiting(node) || !maps.Equal(old.Labels, node.Labels) || !maps.Equal(old.Annotations, node.Annotations) {
				l.queue.Add(node.Name)
			}
		},
	})
	return err
}

func (l labeler) refresh(ctx context.Context, name string) {
	node, err := l.nodes.Lister().Get(name)
	if err != nil || view.Waiting(node) {
		return
	}
	l.queue.AddAfter(name, cmp.Or(l.env.Cloud.InstanceRefresh, l.env.Upstream.NodeStatusUpdateFrequency.Duration))
	instance, err := l.env.Cloud.Instances.Lookup(ctx, node)
	if err != nil {
		// The sync of its addresses meets the same error and raises the Event.
		return
	}
	labels, annotations := labelsToSet(node, instance), missing(node.Annotations, instance.Annotations)
	if len(labels)+len(annotations) == 0 {
		return
	}
	if err := upstream.PatchNodeMetadata(ctx, l.env.Client, node, labels, annotations); err != nil {
		klog.ErrorS(err, "Could not update labels and annotations", "node", name)
		l.queue.AddAfter(name, l.env.Upstream.NodeLifecycleController.NodeMonitorPeriod.Duration)
	}
}

// labelsToSet returns the provider's labels that differ, and those of upstream's that a resize or a migration has outdated.
// Upstream copies each beta label over its stable one, so the two change together.
func labelsToSet(node *v1.Node, instance *cloud.Instance) map[string]string {
	desired := map[string]string{}
	for key, value := range map[string]string{
		v1.LabelInstanceTypeStable: instance.Type, v1.LabelInstanceType: instance.Type,
		v1.LabelTopologyRegion: instance.Region, v1.LabelFailureDomainBetaRegion: instance.Region,
		v1.LabelTopologyZone: instance.Zone, v1.LabelFailureDomainBetaZone: instance.Zone,
	} {
		if _, present := node.Labels[key]; present && value != "" {
			desired[key] = value
		}
	}
	maps.Copy(desired, instance.Labels)
	lacking := missing(node.Labels, desired)
	// One that the API server refuses would hold back the rest.
	maps.DeleteFunc(lacking, func(key, value string) bool { return !validLabel(key, value) })
	return lacking
}

func validLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0
}

// labelProblems has one for each label that a Node cannot have, among the instance's type, region and zone and the others.
func labelProblems(instance *cloud.Instance, others map[string]string) (problems []cloud.Problem) {
	labels := map[string]string{v1.LabelInstanceTypeStable: instance.Type, v1.LabelTopologyRegion: instance.Region, v1.LabelTopologyZone: instance.Zone}
	maps.Copy(labels, others)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !validLabel(key, labels[key]) {
			problems = append(problems, cloud.Problem{
				Reason: "InstanceLabelInvalid",
				Cause:  fmt.Sprintf("%s gives its Node the label %s=%q, which Kubernetes does not allow", instance.ProviderID, key, words.Clip(labels[key], 80)),
				Fix:    "correct it where the provider reads it: use up to 63 letters, digits, dashes, dots and underscores, with a letter or a digit at each end",
			})
		}
	}
	return problems
}

// missing returns the desired entries that are absent or differ.
func missing(observed, desired map[string]string) map[string]string {
	lacking := maps.Clone(desired)
	maps.DeleteFunc(lacking, func(key, value string) bool {
		current, present := observed[key]
		return present && current == value
	})
	return lacking
}
