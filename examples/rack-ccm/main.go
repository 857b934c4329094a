// Command rack-ccm is a cloud-controller-manager for machines of your own. A file lists them, and HAProxy serves the Services.
// docs/guides/haproxy.md sets it up, and docs/writing-a-provider.md walks through its code.
package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer/engine"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/manager"
	"github.com/mooring-ccm/mooring/controllers/node"
	"github.com/mooring-ccm/mooring/controllers/nodelifecycle"
	"github.com/mooring-ccm/mooring/controllers/service"
)

func main() {
	os.Exit(manager.Run(manager.Program{
		Name:        "rack-ccm",
		Lease:       "rack-ccm",
		Provider:    &rack{},
		Controllers: []controllers.Controller{node.Controller(), nodelifecycle.Controller(), service.Controller()},
	}))
}

// rack is the provider. Its cloud is one directory, which holds inventory.yaml,
// HAProxy's master.sock, and in services/ the files that HAProxy loads.
type rack struct{ dir, binary string }

func (*rack) Name() string { return "rack" }

func (r *rack) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&r.dir, "rack-dir", "", "The directory that holds inventory.yaml, services/ and HAProxy's master.sock.")
	flags.StringVar(&r.binary, "haproxy-binary", "haproxy", "The HAProxy program that validates each new configuration.")
}

func (r *rack) Open(cluster cloud.Cluster) (*cloud.Cloud, error) {
	if r.dir == "" {
		return nil, errors.New("--rack-dir is not set: name the directory that holds inventory.yaml")
	}
	dir, err := filepath.Abs(r.dir)
	if err != nil || strings.ContainsAny(dir, "'\r\n") {
		return nil, errors.Join(err, errors.New("--rack-dir must be a path with no quote or line break"))
	}
	d := newDriver(dir, r.binary, cluster.Leading)
	balancers := engine.New(d, cluster.Leading)
	return &cloud.Cloud{Instances: d.inventory, LoadBalancers: onFiles{balancers}, Leftovers: balancers.Leftovers}, nil
}
