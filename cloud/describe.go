package cloud

import "context"

// Describer shows load balancers to the describe and wait commands.
// It reads afresh, writes nothing, and may overlap any other call.
type Describer interface {
	// Describe returns the Service's load balancer, or nil if it has none.
	Describe(ctx context.Context, request Request) (*Description, error)
	// Ports returns only the ports of that description, in as few calls as it can.
	Ports(ctx context.Context, request Request) ([]Port, error)
}

// Description is a load balancer as the cloud shows it.
type Description struct {
	// Name is its kind and ID.
	Name string `json:"name"`
	// Summary adds a few words, such as its label, type and region.
	Summary string `json:"summary,omitempty"`
	// Link leads to it in the cloud's web console.
	Link string `json:"link,omitempty"`
	// Firewall says in a few lines who may connect.
	Firewall []string `json:"firewall,omitempty"`
	Ports    []Port   `json:"ports"`
	// LeftOut says, by name, why each of the Request's Nodes that cannot be a backend cannot.
	LeftOut map[string]string `json:"-"`
}

// Port is one port of a load balancer.
type Port struct {
	// Name is such as "port 443" or "port 53/UDP".
	Name string `json:"name"`
	// Summary gives its protocol and health check in a few words.
	Summary string `json:"summary,omitempty"`
	// Certificate identifies the certificate that it serves, if it terminates TLS.
	Certificate string `json:"certificate,omitempty"`
	// Clients says who can reach it through the load balancer, such as "anyone" or a list of ranges.
	Clients string `json:"clients,omitempty"`
	// Undrainable is set where backends cannot be told to take no new connections.
	Undrainable bool      `json:"undrainable,omitempty"`
	Backends    []Backend `json:"backends"`
}

// Backend is one backend of one port.
type Backend struct {
	// Node is empty if the backend is no Node of the Request.
	Node    string       `json:"node,omitempty"`
	Address string       `json:"address"`
	State   BackendState `json:"-"`
	// Mode is the cloud's own word for State.
	Mode string `json:"mode,omitempty"`
	// Health is "up", "down", or empty if unknown.
	Health string `json:"health,omitempty"`
}

// Pricer lets a plan show the change in cost.
type Pricer interface {
	// MonthlyCost returns the list price of a Change's Product, in the Cloud's Currency.
	MonthlyCost(ctx context.Context, product string) (float64, error)
}
