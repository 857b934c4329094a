package cloud

// VariableUser is a Provider that reads environment variables. The commands then take them from the installation.
// By implementing it, a provider also promises that none of its flags names a file or a server,
// so that the flags of an installation outside kube-system are safe to use.
type VariableUser interface {
	Variables() Variables
}

// Variables names a provider's environment variables. One that is not named is never taken from an installation.
type Variables struct {
	// Settings name no file and no server.
	Settings []string
	// Endpoints say where the credentials are sent.
	Endpoints []string
	// Files hold paths, which mean nothing outside the pod.
	Files       []string
	Credentials []Credential
}

// Credential is a secret that a variable or a file holds.
type Credential struct {
	// Variable holds the secret itself.
	Variable string
	// FileVariable, if any, holds the path of a file that wins over Variable. DefaultFile is the path without it.
	FileVariable, DefaultFile string
	// VariableWins makes Variable win over the file instead.
	VariableWins bool
}
