package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/mooring-ccm/mooring/controllers/internal/report"
	"github.com/mooring-ccm/mooring/internal/words"
)

const lookupTimeout = 30 * time.Second

// clusterFlags find a cluster as kubectl does, and the installation in it.
type clusterFlags struct {
	rules                   *clientcmd.ClientConfigLoadingRules
	overrides               clientcmd.ConfigOverrides
	namespace, installation string
}

func addClusterFlags(command *cobra.Command, namespaceUsage string) *clusterFlags {
	f := &clusterFlags{rules: clientcmd.NewDefaultClientConfigLoadingRules()}
	// Migration would move files about, and these commands write nothing.
	f.rules.MigrationRules = nil
	flags := command.Flags()
	flags.StringVar(&f.rules.ExplicitPath, "kubeconfig", "",
		"The kubeconfig file. By default $KUBECONFIG, ~/.kube/config, or the pod's own account.")
	flags.StringVar(&f.overrides.CurrentContext, "context", "", "The kubeconfig context to use.")
	flags.StringVarP(&f.namespace, "namespace", "n", "", namespaceUsage)
	flags.StringVar(&f.installation, "installation", "",
		"The DaemonSet or Deployment whose flags and environment to use, as namespace/name or a namespace, or none. "+
			"By default it is looked for.")
	_ = command.RegisterFlagCompletionFunc("context", f.completeContext)
	return f
}

func (f *clusterFlags) completeContext(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, _ := f.loader().RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

func (f *clusterFlags) loader() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(f.rules, &f.overrides)
}

// cluster is a command's connection, and what it has learnt of the installation.
type cluster struct {
	*clusterFlags
	kubeconfig *rest.Config
	// lookups is for single reads, which give up on a server that does not answer.
	lookups kubernetes.Interface
	// defaultNamespace is where a Service that is named without one is.
	defaultNamespace string

	used report.Installation
	// inPod is set where the kubeconfig's user is the controller's. Otherwise account is its ServiceAccount, if known.
	inPod   bool
	account string
}

func (o *options) connectTo(f *clusterFlags) (*cluster, error) {
	f.namespace, f.installation = folded(f.namespace), folded(f.installation)
	if f.namespace != "" && !isNamespace(f.namespace) {
		return nil, fmt.Errorf("--namespace is %q, which cannot be a namespace", f.namespace)
	}
	c := &cluster{clusterFlags: f}
	if err := o.adoptProcess(c); err != nil {
		return nil, err
	}
	f.overrides.ClusterInfo.Server = o.Upstream.Master
	loader := f.loader()
	var err error
	if c.kubeconfig, err = loader.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: pass --kubeconfig, or set KUBECONFIG")
	} else if err != nil {
		return nil, err
	}
	connection := o.Upstream.Generic.ClientConnection
	c.kubeconfig.QPS, c.kubeconfig.Burst = connection.QPS, int(connection.Burst)
	contextNamespace, _, _ := loader.Namespace()
	if c.inPod {
		// The controller's own namespace is rarely one with load balancers.
		contextNamespace = folded(cmp.Or(words.Split(o.Namespaces...)...))
	}
	c.defaultNamespace = cmp.Or(f.namespace, contextNamespace, metav1.NamespaceDefault)
	config := rest.CopyConfig(c.kubeconfig)
	config.Timeout = lookupTimeout
	c.lookups, err = kubernetes.NewForConfig(config)
	return c, err
}

func (c *cluster) unreadable(err error) error {
	return fmt.Errorf("the cluster at %s cannot be read: %w", c.kubeconfig.Host, err)
}

func folded(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
