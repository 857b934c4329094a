//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/mooring-ccm/mooring/e2e/internal/lab"
)

const etcdURL = "http://" + lab.OutsideAddress + ":2379"

// startControlPlane has kubeadm write the control plane's keys and static pods, and runs those pods' commands
// beside the machines. Emulated, they would take minutes to start, and leave no time for the pods that matter here.
func (c *cluster) startControlPlane() {
	c.controlPlane.Run(`for phase in certs kubeconfig control-plane; do
		kubeadm init phase $phase all --config /kubeadm.yaml
	done`)
	dir, err := os.MkdirTemp("", "kubernetes-")
	c.Must(err)
	archive := c.controlPlane.Run("cd /etc/kubernetes; tar -c . | base64; rm manifests/*")
	c.Must(os.WriteFile(filepath.Join(dir, "archive"), []byte(archive), 0o600))
	c.RunIn(dir, "sh", "-c", "base64 -d archive | tar -x")

	c.StartOutside("etcd", "--data-dir="+dir+"/etcd", "--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL)
	c.startStaticPod(dir, "kube-apiserver")
	c.Connect([]byte(c.controlPlane.Run("cat /etc/kubernetes/admin.conf")))
	c.Eventually(func() error { return c.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(c.Ctx).Error() })
	c.startStaticPod(dir, "kube-controller-manager")
	c.startStaticPod(dir, "kube-scheduler")
	c.Note("the control plane runs")
}

// startStaticPod runs a manifest's command, with dir in the place of /etc/kubernetes.
func (c *cluster) startStaticPod(dir, name string) {
	manifest, err := os.ReadFile(filepath.Join(dir, "manifests", name+".yaml"))
	c.Must(err)
	var pod corev1.Pod
	c.Must(yaml.Unmarshal([]byte(strings.ReplaceAll(string(manifest), "/etc/kubernetes", dir)), &pod))
	command := pod.Spec.Containers[0].Command
	c.StartOutside(command[0], command[1:]...)
}
