// Command hcloud-ccm is the Kubernetes cloud-controller-manager for Hetzner.
package main

import (
	"os"

	"github.com/mooring-ccm/mooring/cloud/hetzner"
	"github.com/mooring-ccm/mooring/controllers/manager"
	"github.com/mooring-ccm/mooring/internal/hcloudccm"
)

// version is set by the linker in a release build.
var version string

func main() {
	os.Exit(manager.Run(manager.Program{
		Name:           "hcloud-ccm",
		Version:        version,
		ServiceAccount: "hcloud-cloud-controller-manager",
		Provider:       hetzner.New(),
		Controllers:    hcloudccm.Controllers(),
	}))
}
