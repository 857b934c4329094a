// Package manager turns a provider and a list of controllers into a program.
package manager

import (
	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/cli"
	"github.com/mooring-ccm/mooring/controllers/internal/process"
)

// Program is a cloud-controller-manager.
type Program struct {
	// Name is the name of the binary.
	Name string
	// Version defaults to that of the main module, which go install and go build record.
	Version string
	// ServiceAccount is the name under which it usually runs, and whose permissions doctor reviews.
	ServiceAccount string
	// Lease is the default of --leader-elect-resource-name. Empty means cloud-controller-manager, which suits
	// a program that replaces a cloud's own controller, and keeps it from running beside any other that has it.
	Lease       string
	Provider    cloud.Provider
	Controllers []controllers.Controller
}

// Run runs the program with the process's arguments, and returns its exit code.
func Run(program Program) int {
	return cli.Run(process.Program(program))
}
