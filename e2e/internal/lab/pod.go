//go:build linux

package lab

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pires/go-proxyproto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// podRanges holds every pod's address.
const podRanges = "10.244.0.0/16"

// firstPodPort is where the ports begin that pods listen on. Each Service has its own, so that an answer can name it.
const firstPodPort = 8080

// Pod is a web server and a UDP server in a network namespace on a Node. Every Service selects every pod.
type Pod struct {
	Name string
	Node *Node

	ip          string
	terminating bool
	host        *host
	listeners   []net.Listener
	connections atomic.Int32
	stopping    atomic.Bool
}

// AddPods starts a ready pod on each of the Nodes.
func (l *Lab) AddPods(nodes ...*Node) (pods []*Pod) {
	for _, node := range nodes {
		l.lastPod++
		pod := &Pod{Name: fmt.Sprint("pod-", l.lastPod), Node: node, ip: node.podAddress(l.lastPod + 1)}
		var err error
		pod.host, err = node.host.Load().addHost([]string{pod.ip})
		l.Must(err)
		for _, service := range l.services {
			l.Must(pod.serve(service))
		}
		l.createPodObject(pod)
		l.Note("%s is ready on %s", pod.Name, node.Name)
		pods = append(pods, pod)
	}
	l.pods = append(l.pods, pods...)
	l.publish()
	return pods
}

func podLabels() map[string]string { return map[string]string{"app": "web"} }

func (l *Lab) podAPI() typedcorev1.PodInterface { return l.Kube.CoreV1().Pods(metav1.NamespaceDefault) }

func (l *Lab) createPodObject(pod *Pod) {
	// kubectl drain refuses a pod that nothing would replace.
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "web", Controller: new(true)}
	object, err := l.podAPI().Create(l.Ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Labels: podLabels(), OwnerReferences: []metav1.OwnerReference{owner}},
		Spec:       corev1.PodSpec{NodeName: pod.Node.Name, Containers: []corev1.Container{{Name: "web", Image: "web"}}},
	}, metav1.CreateOptions{})
	l.Must(err)
	object.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: pod.ip,
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}
	_, err = l.podAPI().UpdateStatus(l.Ctx, object, metav1.UpdateOptions{})
	l.Must(err)
}

// PodsOn returns the pods of a Node.
func (l *Lab) PodsOn(node *Node) []*Pod {
	return slices.DeleteFunc(slices.Clone(l.pods), func(pod *Pod) bool { return pod.Node != node })
}

// Terminate ends pods as a kubelet does. They serve on through their preStop hook, then refuse
// new connections, and close each open one after its next answer.
func (l *Lab) Terminate(preStop time.Duration, pods ...*Pod) {
	l.markTerminating(pods)
	l.FlowFor(preStop)
	l.shutDown(pods)
}

func (l *Lab) markTerminating(pods []*Pod) {
	for _, pod := range pods {
		l.Note("%s is terminating", pod.Name)
		pod.terminating = true
	}
	l.publish()
}

func (l *Lab) shutDown(pods []*Pod) {
	for _, pod := range pods {
		l.Note("%s stops listening", pod.Name)
		pod.stopping.Store(true)
		for _, listener := range pod.listeners {
			l.Must(listener.Close())
		}
	}
	for _, pod := range pods {
		l.Until(pod.Name+" has closed its connections", func() bool { return pod.connections.Load() == 0 })
		l.Must(pod.host.unplug())
	}
	l.removePods(pods)
}

func (l *Lab) removePods(pods []*Pod) {
	for _, pod := range pods {
		l.Note("%s is gone", pod.Name)
		l.Must(l.podAPI().Delete(l.Ctx, pod.Name, *metav1.NewDeleteOptions(0)))
	}
	l.pods = slices.DeleteFunc(l.pods, func(pod *Pod) bool { return slices.Contains(pods, pod) })
	l.publish()
}

// serve answers for a Service, over TCP and UDP.
func (p *Pod) serve(service *Service) error {
	address, name := fmt.Sprint(":", service.podPort), service.Name
	socket, err := p.host.listenUDP(address)
	if err != nil {
		return err
	}
	go p.answerDatagrams(socket, name)

	listener, err := p.host.listen(address)
	if err != nil {
		return err
	}
	p.listeners = append(p.listeners, listener)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.answer(w, r, name) }),
		// A connection through a Node that has died is never closed from the other end.
		ReadTimeout: requestTimeout,
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				p.connections.Add(1)
			case http.StateClosed:
				p.connections.Add(-1)
			}
		},
	}
	// It reads a PROXY header where there is one, and serves until its listener is closed.
	optional := func(proxyproto.ConnPolicyOptions) (proxyproto.Policy, error) { return proxyproto.USE, nil }
	go func() { _ = server.Serve(&proxyproto.Listener{Listener: listener, ConnPolicy: optional}) }()
	return nil
}

// answer tells the client what the pod saw.
func (p *Pod) answer(w http.ResponseWriter, r *http.Request, service string) {
	if p.stopping.Load() {
		w.Header().Set("Connection", "close")
	}
	peer, _, _ := strings.Cut(r.RemoteAddr, ":")
	// An error here is the client's lost request.
	_ = json.NewEncoder(w).Encode(Answer{Pod: p.Name, Service: service, Peer: peer, ForwardedFor: r.Header.Get("X-Forwarded-For")})
}

func (p *Pod) answerDatagrams(socket net.PacketConn, service string) {
	datagram := make([]byte, largestDatagram)
	for {
		_, client, err := socket.ReadFrom(datagram)
		if err != nil {
			return
		}
		peer, _, _ := strings.Cut(client.String(), ":")
		// An error here is the client's lost request.
		reply, _ := json.Marshal(Answer{Pod: p.Name, Service: service, Peer: peer})
		_, _ = socket.WriteTo(reply, client)
	}
}
