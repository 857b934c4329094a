package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/manifest"
	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

func (o *options) validateCommand(validator cloud.ServiceValidator) *cobra.Command {
	command := &cobra.Command{
		Use:   "validate -f FILE|DIR|-",
		Short: "Check Service manifests, with no cluster and no credentials",
		Long: fmt.Sprintf("Check the Services in YAML or JSON manifests of up to %d MiB each, "+
			"with no cluster and no credentials. Other kinds are skipped.",
			manifest.LargestMiB),
		Example: `  # Check a chart's Services for typos, offline
  helm template ./shop | %[1]s validate -f -`,
		Args: cobra.NoArgs,
	}
	paths := addFilenameFlag(command)
	_ = command.MarkFlagRequired("filename")
	return o.reporting(command, func(context.Context, []string) (report.Report, error) {
		validation := report.NewValidation()
		return validation, readManifests(*paths, command.InOrStdin(), func(file string, contents manifest.Contents) error {
			return validation.Add(file, contents, o.wouldServe, validator)
		})
	})
}

func (o *options) wouldServe(service *v1.Service) bool {
	class, _ := o.Flags.GetString("load-balancer-class")
	isOfClass := ptr.Deref(service.Spec.LoadBalancerClass, "") == strings.TrimSpace(class)
	return service.Spec.Type == v1.ServiceTypeLoadBalancer && isOfClass
}
