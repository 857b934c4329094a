// Package process is the life of a controller's process. Read it in this order:
//
//	program.go      what a program is made of
//	run.go          start, wait for the lease, run the controllers
//	options.go      the flags
//	settings.go     what the flags ask for, checked
//	switches.go     which controllers run
//	permissions.go  what those need of Kubernetes
//	access.go       stopping when that is not granted, which review.go asks
//	caches.go       the informers
//	serve.go        health checks and metrics
//	election.go     the lease, and fence.go, which stops writes without it
package process

import (
	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

// Program is manager.Program, which documents the fields.
type Program struct {
	Name           string
	Version        string
	ServiceAccount string
	Lease          string
	Provider       cloud.Provider
	Controllers    []controllers.Controller
}

// Abilities are what a provider can do before it is opened. Each is nil if it cannot.
type Abilities struct {
	Validator   cloud.ServiceValidator
	Permissions cloud.PermissionUser
	Variables   cloud.VariableUser
}

// Abilities is the one place that asks the provider for its optional interfaces.
func (p Program) Abilities() Abilities {
	var abilities Abilities
	abilities.Validator, _ = p.Provider.(cloud.ServiceValidator)
	abilities.Permissions, _ = p.Provider.(cloud.PermissionUser)
	abilities.Variables, _ = p.Provider.(cloud.VariableUser)
	return abilities
}
