package installation

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// Environment is what a workload adds to the user's variables.
type Environment struct {
	Values map[string]string
	// Overridden names the variables for which the user's value wins.
	Overridden []string
	// Notes say what could not be taken.
	Notes []string
}

// Environment reads the provider's variables that the user has not set. Named says that the user chose this workload.
//
// Any tenant can create a workload outside kube-system. Its endpoint is therefore used only
// if the user named it, and only with the credentials that it holds itself.
func (w *Workload) Environment(ctx context.Context, variables cloud.Variables, getenv func(string) string, named bool) (Environment, error) {
	env := Environment{Values: map[string]string{}}
	isSet := func(name string) bool { return strings.TrimSpace(getenv(name)) != "" }
	take := func(name, value string, err error) {
		if err != nil {
			env.Notes = append(env.Notes, fmt.Sprintf("Its %s cannot be read: %v", name, err))
		} else if strings.TrimSpace(value) != "" {
			env.Values[name] = value
		}
	}
	for _, name := range slices.Concat(variables.Settings, variables.Endpoints) {
		if !isSet(name) {
			value, err := w.variable(ctx, name, w.container.Env)
			take(name, value, err)
		} else if w.declares(name) {
			env.Overridden = append(env.Overridden, name)
		}
	}
	for _, name := range variables.Files {
		if !isSet(name) && w.declares(name) {
			env.Notes = append(env.Notes, fmt.Sprintf("Its %s names a file in the pod, and is not used: set it yourself", name))
		}
	}
	var own []string
	for _, credential := range variables.Credentials {
		_, absent := os.Stat(credential.DefaultFile)
		switch {
		case credential.VariableWins && isSet(credential.Variable):
			own = append(own, credential.Variable)
		case isSet(credential.FileVariable):
			own = append(own, credential.FileVariable)
		case absent == nil:
			own = append(own, credential.DefaultFile)
		case isSet(credential.Variable):
			own = append(own, credential.Variable)
		default:
			value, err := w.credential(ctx, credential)
			take(credential.Variable, value, err)
		}
	}
	env.Overridden = append(env.Overridden, own...)
	for _, name := range variables.Endpoints {
		switch {
		case env.Values[name] == "" || w.Trusted():
		case len(own) > 0:
			return Environment{}, fmt.Errorf("%s sets %s, and your %s is never sent to a server that a workload outside kube-system names: set %[2]s yourself",
				w.Title, name, own[0])
		case !named:
			return Environment{}, fmt.Errorf("%s sets %s, and any tenant may have created a workload outside kube-system: "+
				"pass --installation=%s/%s if you trust it, or set %[2]s yourself", w.Title, name, w.Namespace, w.Name)
		}
	}
	return env, nil
}

func (w *Workload) declares(name string) bool {
	return slices.ContainsFunc(w.container.Env, func(entry v1.EnvVar) bool { return entry.Name == name })
}

// credential follows a path only into the pod's Secret volumes, never into the user's files.
func (w *Workload) credential(ctx context.Context, credential cloud.Credential) (string, error) {
	if credential.VariableWins {
		if value, err := w.variable(ctx, credential.Variable, w.container.Env); value != "" || err != nil {
			return value, err
		}
	}
	file, err := w.variable(ctx, credential.FileVariable, w.container.Env)
	if err != nil {
		return "", err
	}
	value, err := w.file(ctx, cmp.Or(strings.TrimSpace(file), credential.DefaultFile))
	if value == "" && err == nil {
		value, err = w.variable(ctx, credential.Variable, w.container.Env)
	}
	if value == "" && err == nil && file != "" {
		err = fmt.Errorf("no Secret volume holds %s", file)
	}
	return value, err
}
