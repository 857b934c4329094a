package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/ranges"
	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

func (o *options) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check a live cluster and its account",
		Long:  "Check the credentials, the permissions, each Node and Service, and what no Service holds any more. Each finding says how to fix it.",
	}
	kube := addKubeFlags(command)
	accountOnly := command.Flags().Bool("account-only", false, "Use no cluster, and list what one of this --cluster-name has left in the account.")
	account := command.Flags().String("service-account", o.program.ServiceAccount,
		"The controller's ServiceAccount, as name or namespace/name, whose permissions are reviewed. Empty reviews the kubeconfig's own user.")
	return o.reporting(command, func(ctx context.Context) (report.Report, error) {
		if *accountOnly {
			return o.diagnoseAccount(ctx)
		}
		inspected, err := o.inspect(ctx, kube)
		if err != nil {
			return nil, err
		}
		// Run in the controller's own pod, it is that ServiceAccount already.
		if raw, _ := kube.loader().RawConfig(); len(raw.Contexts) == 0 && !command.Flags().Changed("service-account") {
			*account = ""
		}
		return o.diagnose(ctx, inspected, strings.TrimSpace(*account))
	})
}

func (o *options) diagnoseAccount(ctx context.Context) (report.Report, error) {
	env, _, err := o.open(prometheus.NewRegistry())
	if err != nil {
		return nil, err
	}
	if env.Cloud.Examiner == nil {
		return nil, errors.New("this provider cannot examine its account")
	}
	return report.NewDiagnosis(env.Cloud.Examiner.Examine(ctx, nil)), nil
}

func (o *options) diagnose(ctx context.Context, i *inspection, account string) (report.Report, error) {
	state, err := i.state(ctx)
	if err != nil {
		return nil, err
	}
	var examined cloud.Examination
	if i.env.Cloud.Examiner != nil {
		examined = i.env.Cloud.Examiner.Examine(ctx, &state)
	}
	diagnosis := report.NewDiagnosis(examined)
	diagnosis.AddPermissions(o.reviewAccount(ctx, i, account))
	instances := i.env.Cloud.Instances
	if !slices.ContainsFunc(i.chosen, func(c choice) bool { return writesNodes(c.Controller, i.env.Settings) }) {
		// With no controller for Nodes, the credentials need not show instances.
		instances = nil
	}
	diagnosis.AddNodes(ctx, i.env.Provider, instances, state.Nodes, examined.Backends)
	plans, err := i.plans(ctx)
	diagnosis.AddPlans(plans, state.Services)
	return diagnosis, err
}

// state reads the Services only where a controller would.
func (i *inspection) state(ctx context.Context) (state cloud.ClusterState, err error) {
	core := i.env.Client.CoreV1()
	nodes, err := core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return state, err
	}
	for n := range nodes.Items {
		state.Nodes = append(state.Nodes, &nodes.Items[n])
	}
	if !slices.Contains(chosenNames(i.chosen), "service") {
		return state, nil
	}
	namespaces := i.env.Namespaces
	if state.AllServices = len(namespaces) == 0; state.AllServices {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		services, err := core.Services(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return state, err
		}
		for s := range services.Items {
			state.Services = append(state.Services, &services.Items[s])
		}
	}
	state.ServiceRanges, err = ranges.Services(ctx, i.env)
	return state, err
}

func (o *options) reviewAccount(ctx context.Context, i *inspection, account string) (summary string, problems []cloud.Problem) {
	config, whose := rest.CopyConfig(i.kubeconfig), "the kubeconfig's user"
	if account != "" {
		namespace, name, qualified := strings.Cut(account, "/")
		if !qualified {
			namespace, name = i.env.Upstream.Generic.LeaderElection.ResourceNamespace, account
		}
		config.Impersonate.UserName, whose = serviceaccount.MakeUsername(namespace, name), "ServiceAccount "+namespace+"/"+name
	}
	var gaps []gap
	client, err := kubernetes.NewForConfig(config)
	if err == nil {
		gaps, err = review(ctx, client, o.needs(i.env.Settings, i.chosen))
	}
	if err != nil {
		return "not reviewed", []cloud.Problem{{
			Reason: "PermissionsNotReviewed", Cause: fmt.Sprintf("The permissions of %s cannot be reviewed: %v", whose, err),
			Fix: "run as a user who may impersonate it, or with its own kubeconfig and an empty --service-account",
		}}
	}
	for _, missing := range gaps {
		problems = append(problems, missing.problem(o.program.Name))
	}
	if len(gaps) > 0 {
		return whose + " lacks some", problems
	}
	return whose + " has all that it needs", nil
}
