// Package backend finds the address at which a NodeBalancer can reach each Node.
package backend

import "github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"

// Path is how a NodeBalancer reaches its backends: by private IPv4 unless Subnet or IPv6 is set.
type Path struct {
	Region string
	Subnet *vpc.Subnet
	IPv6   bool
	// Err is set when the subnet could not be read, so that no Node can be checked.
	Err error
}

// SubnetID is 0 outside a VPC.
func (p Path) SubnetID() int {
	if p.Subnet == nil {
		return 0
	}
	return p.Subnet.ID
}
