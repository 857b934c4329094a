package manager

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/record"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

// kubeFlags finds a cluster as kubectl does.
type kubeFlags struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
}

func addKubeFlags(command *cobra.Command) *kubeFlags {
	k := &kubeFlags{rules: clientcmd.NewDefaultClientConfigLoadingRules()}
	// Migration would move files about, and these commands write nothing.
	k.rules.MigrationRules = nil
	command.Flags().StringVar(&k.rules.ExplicitPath, "kubeconfig", "", "The kubeconfig file. By default $KUBECONFIG, ~/.kube/config, or the pod's own account.")
	command.Flags().StringVar(&k.overrides.CurrentContext, "context", "", "The kubeconfig context to use.")
	_ = command.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := k.loader().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
	return k
}

func (k *kubeFlags) loader() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(k.rules, &k.overrides)
}

// inspection is the controllers, set up on a live cluster with their caches full, and never started.
type inspection struct {
	env        controllers.Environment
	chosen     []choice
	kubeconfig *rest.Config
}

func (o *options) inspect(ctx context.Context, kube *kubeFlags) (*inspection, error) {
	env, chosen, err := o.open(prometheus.NewRegistry())
	if err != nil {
		return nil, err
	}
	kube.overrides.ClusterInfo.Server = o.upstream.Master
	kubeconfig, err := kube.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: pass --kubeconfig, or set KUBECONFIG")
	} else if err != nil {
		return nil, err
	}
	kubeconfig.QPS, kubeconfig.Burst = env.Upstream.Generic.ClientConnection.QPS, int(env.Upstream.Generic.ClientConnection.Burst)
	reader, err := newAccess(o.program.Name, kubeconfig, readsAmong(o.needs(env.Settings, chosen)))
	if err != nil {
		return nil, err
	}
	if reader.turnedDown, err = review(ctx, reader.client, reader.needs); err != nil {
		return nil, fmt.Errorf("the cluster at %s cannot be read: %w", kubeconfig.Host, err)
	}
	if err := reader.refusal(reader.turnedDown); err != nil {
		return nil, fmt.Errorf("the kubeconfig's user cannot read what the controller reads: %w", err)
	}
	if env.Client, err = kubernetes.NewForConfig(kubeconfig); err != nil {
		return nil, err
	}
	caches := newCaches(env.Client)
	env.Informers, env.Denied, env.Recorder = caches.factory, reader.denied, &record.FakeRecorder{}
	if _, err := setUp(env, chosen); err != nil {
		return nil, err
	}
	if !caches.fill(ctx) {
		return nil, fmt.Errorf("the cluster at %s could not be read in time; -v=2 shows why", kubeconfig.Host)
	}
	return &inspection{env, chosen, kubeconfig}, nil
}

// readsAmong keeps what a plan needs: the lists and watches, and the optional reads.
func readsAmong(needs []need) []need {
	var reads []need
	for _, n := range needs {
		n.Verbs = slices.DeleteFunc(slices.Clone(n.Verbs), func(verb string) bool {
			return verb != "list" && verb != "watch" && (verb != "get" || !n.Optional)
		})
		reads = append(reads, n)
	}
	return reads
}

func (i *inspection) plans(ctx context.Context) ([]controllers.Planned, error) {
	var plans []controllers.Planned
	for _, controller := range i.chosen {
		if controller.Plan == nil {
			plans = append(plans, controllers.Planned{Object: "the " + controller.Name + " controller", Result: cloud.Result{Warnings: []cloud.Problem{{
				Reason: "PlanUnavailable", Cause: "It cannot say what it would change", Fix: "pass --disable-" + controller.Name + " to leave it out",
			}}}})
			continue
		}
		planned, err := controller.Plan(ctx, i.env)
		if err != nil {
			planned = append(planned, controllers.Planned{
				Object: "the " + controller.Name + " controller", Result: cloud.Result{Problems: []cloud.Problem{cloud.AsProblem(err, "PlanUnavailable")}},
			})
		}
		plans = append(plans, planned...)
	}
	return plans, ctx.Err()
}

func (o *options) planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan",
		Short: "Print every change that the controller would make now",
		Long:  "Print every change that the controller would make now, to the cloud and to the cluster, from the code that would make it.",
	}
	kube := addKubeFlags(command)
	return o.reporting(command, func(ctx context.Context) (report.Report, error) {
		inspected, err := o.inspect(ctx, kube)
		if err != nil {
			return nil, err
		}
		plans, err := inspected.plans(ctx)
		return report.NewPlan(plans), err
	})
}
