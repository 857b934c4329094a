package harness

import (
	"os"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// SetPatience changes how long each later wait may take.
func (e *Env) SetPatience(patience time.Duration) { e.patience = patience }

// Connect gives the Env the cluster that its scenario has made. See Suite.OwnClusters.
func (e *Env) Connect(kubeconfig []byte) {
	e.t.Helper()
	e.plane = &controlPlane{dir: e.dir}
	e.Must(os.WriteFile(e.Kubeconfig(), kubeconfig, 0o600))
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	e.Must(err)
	config.Timeout = e.patience
	e.Kube, err = kubernetes.NewForConfig(config)
	e.Must(err)
}
