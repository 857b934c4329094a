package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/installation"
	"github.com/mooring-ccm/mooring/controllers/internal/process"
	"github.com/mooring-ccm/mooring/internal/words"
)

// adoptProcess takes the flags of the controller that runs in this container, if one does. Its environment is inherited.
func (o *options) adoptProcess(c *cluster) error {
	if c.installation != "" {
		return nil
	}
	for _, args := range installation.Neighbours() {
		read := installation.ReadFlags(args, o.Flags)
		// Another command has a name, or a flag that the controller lacks.
		if len(read.Other)+len(read.Unknown) > 0 {
			continue
		}
		c.used.Name = "the controller in this pod"
		c.inPod = c.rules.ExplicitPath == "" && c.overrides.CurrentContext == ""
		if paths := read.Values["kubeconfig"]; c.inPod && len(paths) > 0 {
			c.rules.ExplicitPath = paths[len(paths)-1]
		}
		// Its files are here, and so may be used.
		maps.DeleteFunc(read.Values, func(name string, _ []string) bool {
			adopted := o.adopts(name) || name == "cloud-config" || name == "master" && c.inPod
			return !adopted
		})
		return o.adoptFlags(c, read.Values, func(value string) (string, error) { return value, nil })
	}
	return nil
}

// adoptWorkload takes the flags and the environment of the installation in the cluster.
// Among several, it prefers one that serves the namespaces.
func (o *options) adoptWorkload(ctx context.Context, c *cluster, namespaces []string) error {
	if c.used.Name != "" || c.installation == "none" {
		return nil
	}
	workload, err := o.trustedWorkload(ctx, c, namespaces)
	if workload == nil {
		return err
	}
	c.used.Name, c.account = workload.Title, workload.ServiceAccount()
	read := installation.ReadFlags(workload.Args(), o.Flags)
	o.noteUnusedArguments(c, read)
	maps.DeleteFunc(read.Values, func(name string, _ []string) bool { return !o.adopts(name) })
	expand := func(value string) (string, error) { return workload.Expand(ctx, value) }
	if err := o.adoptFlags(c, read.Values, expand); err != nil {
		return err
	}
	return o.adoptEnvironment(ctx, c, workload)
}

// trustedWorkload returns nil, and leaves a note, if there is none that may be used.
func (o *options) trustedWorkload(ctx context.Context, c *cluster, namespaces []string) (*installation.Workload, error) {
	workload, err := o.findWorkload(ctx, c, namespaces)
	_, unreachable := errors.AsType[*url.Error](err)
	named := c.installation != ""
	switch {
	case unreachable, apierrors.IsUnauthorized(err):
		return nil, c.unreadable(err)
	case err != nil && named:
		return nil, fmt.Errorf("--installation=%s names a DaemonSet or Deployment of %s, but: %w",
			c.installation, o.Program.Name, err)
	case errors.Is(err, installation.ErrNone):
		c.note("A DaemonSet or Deployment of %s was looked for, and %v", o.Program.Name, err)
		return nil, nil
	case err != nil:
		return nil, err
	case !named && !workload.Trusted() && o.Program.Abilities().Variables == nil:
		c.note("Any tenant may have created %s: pass --installation=%s/%s if you trust it",
			workload.Title, workload.Namespace, workload.Name)
		return nil, nil
	}
	return workload, nil
}

func (o *options) findWorkload(ctx context.Context, c *cluster, namespaces []string) (*installation.Workload, error) {
	search := installation.Search{
		Client: c.lookups, Names: words.Split(o.Program.Name, o.Program.ServiceAccount), Nearby: c.defaultNamespace,
		Fits: func(workload *installation.Workload) bool {
			values := installation.ReadFlags(workload.Args(), o.Flags).Values
			list := func(flag string) []string { return words.Split(folded(strings.Join(values[flag], ","))) }
			scope := controllers.Settings{
				Namespaces: list("watch-namespaces"), ExcludedNamespaces: list("exclude-namespaces"),
			}
			return len(namespaces) == 0 || slices.ContainsFunc(namespaces, scope.Serves)
		},
	}
	if c.installation == "" {
		return search.Find(ctx)
	}
	namespace, name, _ := strings.Cut(c.installation, "/")
	if namespace == "" {
		return nil, errors.New("it has no namespace")
	}
	return search.Named(ctx, namespace, name)
}

func (o *options) noteUnusedArguments(c *cluster, read installation.Flags) {
	if len(read.Unknown) > 0 {
		c.note("This version does not know its %s", words.Some(read.Unknown))
	}
	if len(read.Other) > 0 {
		c.note("Some of its arguments are not flags, as when a shell starts it: pass the flags in them yourself")
	}
	if len(read.Values["cloud-config"]) > 0 && !o.Flags.Changed("cloud-config") {
		c.note("Its --cloud-config names a file in the pod, and is not used: pass it yourself")
	}
}

// adopts reports whether a flag is taken from an installation. Of upstream's, only those that
// change an answer are: the rest are about the process, and many name its files and servers.
func (o *options) adopts(name string) bool {
	switch name {
	case "allocate-node-cidrs", "allow-untagged-cloud", "authorization-always-allow-paths", "cidr-allocator-type",
		"cluster-cidr", "cluster-name", "configure-cloud-routes", "controllers", "leader-elect",
		"leader-elect-resource-name", "leader-elect-resource-namespace", "secure-port":
		return true
	}
	inSection := func(section string) bool { return o.Sections.FlagSet(section).Lookup(name) != nil }
	return inSection(o.Program.Provider.Name()) || inSection(process.ControllerSection)
}

// adoptFlags sets each flag that the command line has not.
func (o *options) adoptFlags(c *cluster, values map[string][]string, expand func(string) (string, error)) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if o.Flags.Changed(name) {
			c.used.Overridden = append(c.used.Overridden, "--"+name)
			continue
		}
		for _, value := range values[name] {
			value, err := expand(value)
			if err == nil {
				err = o.Flags.Set(name, value)
			}
			if err != nil {
				return fmt.Errorf("the flag --%s of %s cannot be used, so pass it yourself: %w", name, c.used.Name, err)
			}
		}
	}
	return nil
}

// adoptEnvironment sets the variables that the provider says that it reads.
func (o *options) adoptEnvironment(ctx context.Context, c *cluster, workload *installation.Workload) error {
	provider, named := o.Program.Abilities().Variables, c.installation != ""
	if provider == nil {
		return nil
	}
	env, err := workload.Environment(ctx, provider.Variables(), os.Getenv, named)
	c.used.Overridden = append(c.used.Overridden, env.Overridden...)
	c.used.Notes = append(c.used.Notes, env.Notes...)
	for name, value := range env.Values {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

func (c *cluster) note(format string, args ...any) {
	c.used.Notes = append(c.used.Notes, fmt.Sprintf(format, args...))
}

// explain adds to an error whose configuration it is about.
func (c *cluster) explain(err error) error {
	if err == nil || c.used.Name == "" && len(c.used.Notes) == 0 {
		return err
	}
	return fmt.Errorf("%w\n%s", err, c.used)
}
