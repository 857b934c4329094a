package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

// HetznerRelease is what Hetzner's manual calls its chart's release.
const HetznerRelease = "hccm"

// Hetzner is an Env whose binary is hcloud-ccm. Its own fields and methods take the place of those for Linode.
type Hetzner struct {
	*Env
	// Sim is the Hetzner API, with one empty project.
	Sim *hetznertest.Simulator
}

// NewHetznerEnv is NewEnv for hcloud-ccm. The token is in no variable: it reaches the binary through the Secret hcloud.
func (s *Suite) NewHetznerEnv(t T) *Hetzner {
	t.Helper()
	z := &Hetzner{Sim: hetznertest.New()}
	binary, err := s.hetznerBinary()
	if err != nil {
		t.Fatalf("%v", err)
	}
	z.Env = s.newEnv(t, ServiceRangeIPv4, func(e *Env) {
		t.Cleanup(z.Sim.Close)
		e.Binary = binary
		e.Secret(z.Sim.Token())
		e.Vars = map[string]string{
			"HCLOUD_ENDPOINT": z.Sim.Endpoint(), "ROBOT_ENDPOINT": z.Sim.Robot.Start(),
			"HCLOUD_SERVER_CACHE_MAX_AGE": "1s",
			// Its one port cannot be shared by scenarios.
			"HCLOUD_METRICS_ENABLED": "false",
			// Otherwise Hetzner's own controller would call the metadata address.
			"HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK": "true",
		}
	})
	return z
}

// hetznerBinary is the suite's binary if that is hcloud-ccm. Otherwise it is built when a scenario first needs it.
func (s *Suite) hetznerBinary() (string, error) {
	s.hetznerOnce.Do(func() {
		if s.hetzner = s.binary; filepath.Base(s.binary) == "hcloud-ccm" {
			return
		}
		race := s.binary == s.Path("bin/race/linode-ccm")
		if s.hetzner = s.Path("bin/e2e/hcloud-ccm"); race {
			s.hetzner = s.Path("bin/race/hcloud-ccm")
		}
		s.hetznerErr = s.run("go", "build", "-race="+strconv.FormatBool(race),
			"-ldflags=-s -w -X main.version="+Version, "-o", s.hetzner, "./cmd/hcloud-ccm")
	})
	return s.hetzner, s.hetznerErr
}

// HetznerTemplate renders the chart of hcloud-ccm with a values file and more of Helm's arguments.
func (s *Suite) HetznerTemplate(values string, args ...string) (string, error) {
	command := []string{"template", HetznerRelease, s.Path("deploy/hcloud-chart"), "--namespace=kube-system", "--values=-"}
	helm := s.tool("helm", append(command, args...)...)
	helm.Stdin, helm.Env = strings.NewReader(values), []string{"KUBECONFIG=" + os.DevNull}
	return output(helm)
}

// HetznerRBAC runs the rbac command of hcloud-ccm with these variables, each as NAME=value, and no token or cluster.
func (s *Suite) HetznerRBAC(variables []string, args ...string) (string, error) {
	binary, err := s.hetznerBinary()
	if err != nil {
		return "", err
	}
	cmd := exec.Command(binary, append([]string{"rbac"}, args...)...)
	cmd.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, variables...)
	return output(cmd)
}

// PutSecret gives a namespace the Secret hcloud, with the token and the name of a network.
func (z *Hetzner) PutSecret(namespace string) {
	z.t.Helper()
	z.Apply(fmt.Sprintf(
		"{apiVersion: v1, kind: Secret, metadata: {name: hcloud, namespace: %s}, stringData: {token: %q, network: %s}}",
		namespace, z.Sim.Token(), networkName))
}

// Install applies the chart with a values file and more of Helm's arguments, and the Secret that it needs.
func (z *Hetzner) Install(values string, args ...string) *Install {
	z.t.Helper()
	text, err := z.suite.HetznerTemplate(values, args...)
	z.Must(err)
	in := z.install(text)
	z.PutSecret(in.Workload.GetNamespace())
	return in
}

// Start installs the chart with a values file, and starts the binary as its pod.
func (z *Hetzner) Start(values string) *CCM {
	z.t.Helper()
	return z.Install(values).StartAsPod()
}

const networkName = "cluster"

// AddNetwork adds the private network that the Secret names.
func (z *Hetzner) AddNetwork() hetznertest.Network {
	return z.Sim.AddNetwork(hetznertest.Network{Name: networkName})
}

// HetznerWorker is a cloud server and its Node, each as it was when made.
type HetznerWorker struct {
	hetznertest.Server
	Node *corev1.Node
}

// ProviderID is the providerID that names the worker's server.
func (w HetznerWorker) ProviderID() string { return fmt.Sprint("hcloud://", w.ID) }

// Register adds a server in every network, and a Node of its name that waits to be initialised.
func (z *Hetzner) Register(name string, options ...NodeOption) HetznerWorker {
	z.t.Helper()
	return HetznerWorker{z.addServer(name), z.AddNode(name, append([]NodeOption{Waiting}, options...)...)}
}

// AddWorker is Register for a Node that is initialised already.
func (z *Hetzner) AddWorker(name string) HetznerWorker {
	z.t.Helper()
	worker := HetznerWorker{Server: z.addServer(name)}
	worker.Node = z.AddNode(name, ProviderID(worker.ProviderID()), func(node *corev1.Node) {
		node.Status.Addresses = []corev1.NodeAddress{
			{Type: corev1.NodeHostName, Address: name}, {Type: corev1.NodeExternalIP, Address: worker.PublicIPv4},
		}
	})
	return worker
}

func (z *Hetzner) addServer(name string) hetznertest.Server {
	server := hetznertest.Server{Name: name}
	for _, network := range z.Sim.Networks() {
		server.Networks = append(server.Networks, hetznertest.In(network.ID)...)
	}
	return z.Sim.AddServer(server)
}

// HetznerAnnotated sets one of Hetzner's Service annotations, named without its prefix.
func HetznerAnnotated(key, value string) ServiceOption {
	return func(service *corev1.Service) {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, "load-balancer.hetzner.cloud/"+key, value)
	}
}

// Located gives a Service the location that a new load balancer needs.
func Located(service *corev1.Service) { HetznerAnnotated("location", hetznertest.Location)(service) }

// WaitTargets waits until the load balancer in the Service's status has exactly the Service's
// ports, each sent to its nodePort, and exactly these workers as its targets. It returns the load balancer.
func (z *Hetzner) WaitTargets(service *corev1.Service, workers ...HetznerWorker) (found hetznertest.LoadBalancer) {
	z.t.Helper()
	z.Eventually(func() (err error) {
		found, err = Serving(z.Sim.LoadBalancers(), z.Service(service), workers)
		return err
	})
	return found
}

// Serving returns the load balancer that WaitTargets waits for, or what it lacks.
func Serving(
	balancers []hetznertest.LoadBalancer, service *corev1.Service, workers []HetznerWorker,
) (hetznertest.LoadBalancer, error) {
	at := slices.IndexFunc(balancers, func(balancer hetznertest.LoadBalancer) bool {
		return slices.ContainsFunc(service.Status.LoadBalancer.Ingress, func(in corev1.LoadBalancerIngress) bool {
			return in.IP != "" && (in.IP == balancer.IPv4 || in.IP == balancer.PrivateIP)
		})
	})
	if at < 0 {
		return hetznertest.LoadBalancer{}, fmt.Errorf("Service %s shows no load balancer's address", service.Name)
	}
	var have, want []string
	for _, port := range balancers[at].Services {
		have = append(have, fmt.Sprintf("port %d to %d", port.ListenPort, port.DestinationPort))
	}
	for _, port := range service.Spec.Ports {
		want = append(want, fmt.Sprintf("port %d to %d", port.Port, port.NodePort))
	}
	for _, id := range balancers[at].ServerIDs() {
		have = append(have, fmt.Sprint("server ", id))
	}
	for _, worker := range workers {
		want = append(want, fmt.Sprint("server ", worker.ID))
	}
	slices.Sort(have)
	slices.Sort(want)
	if !slices.Equal(have, want) {
		return balancers[at], fmt.Errorf("the load balancer of Service %s has %q, not %q", service.Name, have, want)
	}
	return balancers[at], nil
}

// hetznersOwn has the name, the selector and the flags that Hetzner's chart gives its controller.
const hetznersOwn = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: hetzner, namespace: kube-system}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: hetzner}
rules:
  - apiGroups: [""]
    resources: [configmaps, events, nodes, nodes/status, services, services/status]
    verbs: [get, list, watch, create, update, patch, delete]
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: hetzner}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hetzner}
subjects: [{kind: ServiceAccount, name: hetzner, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hcloud-cloud-controller-manager, namespace: kube-system}
spec:
  selector:
    matchLabels: &labels {app.kubernetes.io/name: hcloud-cloud-controller-manager, app.kubernetes.io/instance: hccm}
  template:
    metadata: {labels: *labels}
    spec:
      serviceAccountName: hetzner
      containers:
        - name: hcloud-cloud-controller-manager
          image: hcloud-cloud-controller-manager
          args: [--cloud-provider=hcloud, --allow-untagged-cloud, --webhook-secure-port=0, --leader-elect=false, %s]
          env:
            - {name: HCLOUD_TOKEN, valueFrom: {secretKeyRef: {name: hcloud, key: token}}}
            - {name: HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK, value: "true"}
%s`

// What Hetzner's chart adds for networking.enabled.
const (
	hetznersNetworkArgs = "--allocate-node-cidrs=true, --cluster-cidr=10.244.0.0/16, --route-reconciliation-period=30s"
	hetznersNetworkEnv  = "            - {name: HCLOUD_NETWORK, valueFrom: {secretKeyRef: {name: hcloud, key: network}}}\n"
)

// StartHetznersOwn runs a build of Hetzner's controller against the simulator, with the project's network if it has one,
// and no Robot login. Restart and StartAnother would start hcloud-ccm in its place, so call this again instead.
func (z *Hetzner) StartHetznersOwn(binary string, args ...string) *CCM {
	z.t.Helper()
	ours, ourArgs := z.Binary, z.Args
	defer func() { z.Binary, z.Args = ours, ourArgs }()
	z.Binary, z.Args = binary, nil
	z.PutSecret(metav1.NamespaceSystem)
	manifests := fmt.Sprintf(hetznersOwn, "", "")
	if len(z.Sim.Networks()) > 0 {
		manifests = fmt.Sprintf(hetznersOwn, hetznersNetworkArgs, hetznersNetworkEnv)
	}
	return z.install(manifests).StartAsPod(args...)
}
