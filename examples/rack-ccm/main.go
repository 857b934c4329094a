// Command rack-ccm is a cloud-controller-manager for a rack of machines that a file lists.
// docs/writing-a-provider.md walks through it.
package main

import (
	"os"

	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/manager"
	"github.com/mooring-ccm/mooring/controllers/node"
	"github.com/mooring-ccm/mooring/controllers/nodelifecycle"
	"github.com/mooring-ccm/mooring/controllers/service"
)

func main() {
	os.Exit(manager.Run(manager.Program{
		Name:     "rack-ccm",
		Provider: &rack{},
		Controllers: []controllers.Controller{
			node.Controller(),
			nodelifecycle.Controller(),
			service.Controller(),
			census(),
		},
	}))
}
