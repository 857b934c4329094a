// Package ranges finds the address ranges that a cluster uses for Services.
package ranges

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

// Permissions returns what Services needs, for the given reason.
func Permissions(settings controllers.Settings, reason string) []cloud.Permission {
	if !discovered(settings) {
		return nil
	}
	return []cloud.Permission{{
		Group: "networking.k8s.io", Resource: "servicecidrs", Verbs: []string{"list"}, Optional: true, Reason: reason,
	}}
}

// Services returns --service-cluster-ip-range, or else the cluster's ServiceCIDRs.
// It returns none where they may not be read, or before Kubernetes 1.33.
func Services(ctx context.Context, env controllers.Environment) ([]netip.Prefix, error) {
	if !discovered(env.Settings) || env.Denied("servicecidrs", "") {
		return env.ServiceRanges, nil
	}
	list, err := env.Client.NetworkingV1().ServiceCIDRs().List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing ServiceCIDRs: %w", err)
	}
	var prefixes []netip.Prefix
	for _, item := range list.Items {
		for _, text := range item.Spec.CIDRs {
			if prefix, err := netip.ParsePrefix(text); err == nil && !slices.Contains(prefixes, prefix) {
				prefixes = append(prefixes, prefix)
			}
		}
	}
	return prefixes, nil
}

func discovered(settings controllers.Settings) bool {
	return len(settings.ServiceRanges) == 0 && len(settings.Namespaces) == 0
}
