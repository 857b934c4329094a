package cloud

// Permission is one need for the Kubernetes API, with the reason for it.
type Permission struct {
	Group string
	// Resource may name a subresource, as in "nodes/status".
	Resource string
	Verbs    []string
	// Name limits the permission to one object.
	Name string
	// Namespaces limits the permission to these namespaces. Empty means the whole cluster.
	Namespaces []string
	// Reason completes the sentence "It is needed to ...".
	Reason string
	// Optional marks a permission whose absence turns one feature down but stops nothing else.
	Optional bool
}

// PermissionUser is a Provider that calls the Kubernetes API itself.
type PermissionUser interface {
	Permissions() []Permission
}
