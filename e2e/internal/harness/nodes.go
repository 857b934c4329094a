package harness

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	cloudproviderapi "k8s.io/cloud-provider/api"
)

// The taints that the node controllers remove and add.
const (
	UninitializedTaint = cloudproviderapi.TaintExternalCloudProvider
	ShutdownTaint      = cloudproviderapi.TaintNodeShutdown
)

// NodeOption changes a Node before it is created or updated.
type NodeOption func(*corev1.Node)

// Waiting makes the Node as a kubelet with --cloud-provider=external registers it.
func Waiting(node *corev1.Node) {
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: UninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule})
}

// Ready marks the Node as its kubelet would.
func Ready(node *corev1.Node) {
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
}

// NotReady marks the Node as kube-controller-manager does when its kubelet falls silent.
func NotReady(node *corev1.Node) {
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
}

// NotReadyYet marks the Node as a kubelet does when it registers.
func NotReadyYet(node *corev1.Node) {
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}}
}

// ProviderID sets the Node's providerID.
func ProviderID(id string) NodeOption {
	return func(node *corev1.Node) { node.Spec.ProviderID = id }
}

// Reporting sets the InternalIP addresses that the Node's kubelet reports.
func Reporting(ips ...string) NodeOption {
	return func(node *corev1.Node) {
		node.Status.Addresses = nil
		for _, ip := range ips {
			node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip})
		}
	}
}

// NodeIP has the effect of the kubelet's --node-ip.
func NodeIP(ip string) NodeOption {
	return func(node *corev1.Node) {
		Reporting(ip)(node)
		NodeAnnotation(cloudproviderapi.AnnotationAlphaProvidedIPAddr, ip)(node)
	}
}

// NodeAnnotation sets an annotation.
func NodeAnnotation(key, value string) NodeOption {
	return func(node *corev1.Node) { metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value) }
}

// NodeLabel sets a label.
func NodeLabel(key, value string) NodeOption {
	return func(node *corev1.Node) { metav1.SetMetaDataLabel(&node.ObjectMeta, key, value) }
}

// AddNode registers a Node. With no options it is bare metal: Ready, untainted and without a providerID.
func (e *Env) AddNode(name string, options ...NodeOption) *corev1.Node {
	e.t.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	Ready(node)
	for _, option := range options {
		option(node)
	}
	node, err := e.Kube.CoreV1().Nodes().Create(e.Ctx, node, metav1.CreateOptions{})
	e.Must(err)
	return node
}

// Node reads the Node afresh, and fails the scenario if it was deleted.
func (e *Env) Node(node *corev1.Node) *corev1.Node {
	e.t.Helper()
	node, err := e.Kube.CoreV1().Nodes().Get(e.Ctx, node.Name, metav1.GetOptions{})
	e.Must(err)
	return node
}

// UpdateNode applies options that change the Node's metadata or spec.
func (e *Env) UpdateNode(node *corev1.Node, options ...NodeOption) {
	e.t.Helper()
	e.writeNode(e.Kube.CoreV1().Nodes().Update, node, options)
}

// UpdateNodeStatus applies options that change the Node's status, such as NotReady.
func (e *Env) UpdateNodeStatus(node *corev1.Node, options ...NodeOption) {
	e.t.Helper()
	e.writeNode(e.Kube.CoreV1().Nodes().UpdateStatus, node, options)
}

func (e *Env) writeNode(write func(context.Context, *corev1.Node, metav1.UpdateOptions) (*corev1.Node, error), node *corev1.Node, options []NodeOption) {
	e.t.Helper()
	e.Must(retry.RetryOnConflict(untilNoConflict(), func() error {
		latest := e.Node(node)
		for _, option := range options {
			option(latest)
		}
		_, err := write(e.Ctx, latest, metav1.UpdateOptions{})
		return err
	}))
}

// DeleteNode deletes the Node as an operator would.
func (e *Env) DeleteNode(node *corev1.Node) {
	e.t.Helper()
	e.Must(e.Kube.CoreV1().Nodes().Delete(e.Ctx, node.Name, metav1.DeleteOptions{}))
}

// NodeExists reports whether a Node of this name is there.
func (e *Env) NodeExists(node *corev1.Node) bool {
	e.t.Helper()
	_, err := e.Kube.CoreV1().Nodes().Get(e.Ctx, node.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false
	}
	e.Must(err)
	return true
}

// WaitNodeGone waits for the Node's deletion.
func (e *Env) WaitNodeGone(node *corev1.Node) {
	e.t.Helper()
	e.Until("Node "+node.Name+" is gone", func() bool { return !e.NodeExists(node) })
}

// WaitNode waits until the claim holds for the Node, and returns it.
func (e *Env) WaitNode(node *corev1.Node, claim string, holds func(*corev1.Node) bool) *corev1.Node {
	e.t.Helper()
	e.Until("Node "+node.Name+" "+claim, func() bool {
		node = e.Node(node)
		return holds(node)
	})
	return node
}

// WaitInitialised waits for the Node to lose its uninitialized taint and gain its addresses, which come later.
func (e *Env) WaitInitialised(node *corev1.Node) *corev1.Node {
	e.t.Helper()
	return e.WaitNode(node, "is initialised", func(node *corev1.Node) bool {
		return !HasTaint(node, UninitializedTaint) && len(Addresses(node, corev1.NodeHostName)) > 0
	})
}

// WaitWitnessed waits until the Node records which account sees its Linode.
func (e *Env) WaitWitnessed(node *corev1.Node) {
	e.t.Helper()
	e.WaitNode(node, "has a witness", Witnessed)
}

// Witnessed reports whether the Node records which account sees its Linode.
func Witnessed(node *corev1.Node) bool {
	return node.Annotations["mooring-ccm.github.io/instance-witness"] != ""
}

// HasTaint reports whether the Node has a taint with this key.
func HasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

// Addresses returns the Node's addresses of one type.
func Addresses(node *corev1.Node, addressType corev1.NodeAddressType) (addresses []string) {
	for _, address := range node.Status.Addresses {
		if address.Type == addressType {
			addresses = append(addresses, address.Address)
		}
	}
	return addresses
}
