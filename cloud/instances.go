package cloud

import (
	"context"

	v1 "k8s.io/api/core/v1"
)

// Instances tells which machine a Node is, and whether it still exists.
// The controllers call it often, so a provider should answer from a shared list.
type Instances interface {
	// Lookup describes the instance that the Node's providerID names.
	// An error means only that it could not be described.
	Lookup(ctx context.Context, node *v1.Node) (*Instance, error)
	// Search looks for the instance of a Node that has no providerID yet.
	// The caller decides whether a match is good enough.
	Search(ctx context.Context, node *v1.Node) (Matches, error)
	// Presence says whether the instance that the Node's providerID names exists.
	// The witness is the last Instance.Witness recorded for this Node, if any.
	Presence(ctx context.Context, node *v1.Node, witness string) Presence
}

// Expecter is for a Search that needs a list newer than the Node.
// Knowing when each Node arrived lets one list serve all that are still waiting for their turn.
type Expecter interface {
	// Expect says that Search will be asked about this Node, which exists by now. It must not block.
	Expect(node *v1.Node)
}

// Instance is a machine as the cloud describes it.
type Instance struct {
	ProviderID string
	Type       string
	Region     string
	Zone       string
	Addresses  []v1.NodeAddress
	// Labels and Annotations are kept current on the Node, as are its labels for Type, Region and Zone. Other keys are left alone.
	Labels      map[string]string
	Annotations map[string]string
	PoweredOff  bool
	// Witness identifies the credentials that saw the instance. It is stored on
	// the Node, so that a later absence can prove a deletion.
	Witness string
}

// Matches holds the candidates for a Node. Either may be nil.
type Matches struct {
	// ByAddress owns a public address that the Node reports.
	ByAddress *Instance
	// ByName has the Node's name. It is refused unless its Addresses include every address that the Node reports,
	// so they must hold only what the cloud knows to be the instance's, and nothing on the Node's word alone.
	ByName *Instance
}

// Existence is the three-valued answer to "does it exist?".
type Existence int

const (
	// Unknown is the zero value, so that an answer left unset deletes nothing.
	Unknown Existence = iota
	// Present means that the cloud showed the instance.
	Present
	// Gone means that there is proof of deletion. Failing to find it is no proof.
	Gone
)

// String returns "unknown", "present" or "gone".
func (e Existence) String() string {
	switch e {
	case Present:
		return "present"
	case Gone:
		return "gone"
	default:
		return "unknown"
	}
}

// Presence is an Existence with the evidence for it.
type Presence struct {
	Existence Existence
	// PoweredOff applies when Present.
	PoweredOff bool
	// Proof says what showed the deletion, when Gone.
	Proof string
	// Problem says what is in the way, when Unknown.
	Problem Problem
}
