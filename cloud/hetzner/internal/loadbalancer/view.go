package loadbalancer

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
)

func (d *driver) View(j *job, s state) balancer.View {
	view := balancer.View{
		Balancer: s.Balancer, Network: d.pathOf(s), PortsReadAt: s.changedAt, Drifted: s.drifted,
		Problems: slices.Concat(checkSize(j, s), certificateProblems(j, s)), Warnings: checkDeprecation(s.size),
	}
	if s.size.MaxTargets > 0 {
		view.MostBackends = max(s.size.MaxTargets-s.othersTargets(j), 1)
	}
	if s.lb == nil {
		if unfit := checkSize(j, s); len(unfit) > 0 {
			view.Obstacle = &unfit[0]
		} else {
			view.Obstacle = s.placement.obstacle
		}
		return view
	}
	bad := j.Spec.Values.Bad
	view.Status, view.StatusUnknown = statusOf(j.Spec.Spec, s), bad("hostname") || bad("ipv6-disabled") ||
		bad("disable-private-ingress")
	view.Problems = append(view.Problems, checkNetwork(j, s)...)
	view.Warnings = append(view.Warnings, checkFixed(j, s.lb)...)
	if !s.foreseen {
		view.Health = func() []cloud.PortHealth { return healthOf(j, s.lb) }
	}
	return view
}

// statusOf lists the addresses in the order of Hetzner's controller.
func statusOf(asked spec.Spec, s state) *v1.LoadBalancerStatus {
	if asked.Hostname != "" {
		return &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{Hostname: asked.Hostname}}}
	}
	// Otherwise kube-proxy would lead pods straight to the Service, with no PROXY header.
	mode := v1.LoadBalancerIPModeVIP
	for _, port := range asked.Ports {
		if open := findPort(s.lb, port.Number); open != nil && open.Proxyprotocol {
			mode = v1.LoadBalancerIPModeProxy
		}
	}
	status := &v1.LoadBalancerStatus{}
	show := func(ip string, shown bool) {
		if shown && ip != "" {
			status.Ingress = append(status.Ingress, v1.LoadBalancerIngress{IP: ip, IPMode: &mode})
		}
	}
	public := s.lb.PublicNet
	show(public.IPv4.IP, public.Enabled)
	show(public.IPv6.IP, public.Enabled && !asked.HideIPv6)
	show(privateIPIn(s.lb, s.network), !asked.HidePrivate)
	return status
}

// checkSize compares what is asked for with the limits of the type.
func checkSize(j *job, s state) []cloud.Problem {
	if s.sizeProblem != nil {
		return []cloud.Problem{*s.sizeProblem}
	}
	ports, certificates := len(j.Spec.Ports), map[string]bool{}
	for _, port := range j.Spec.Ports {
		for _, name := range port.Certificates {
			certificates[name] = true
		}
		if port.Secret != "" || port.Managed {
			certificates["\n"+port.Secret] = true
		}
	}
	for _, open := range portsOf(s.lb) {
		asked := slices.ContainsFunc(j.Spec.Ports, func(port spec.Port) bool { return port.Number == open.ListenPort })
		if !asked && !ownsPort(s.lb, open.ListenPort) {
			ports++
		}
	}
	tooMany := func(what string, needed, most int) []cloud.Problem {
		return []cloud.Problem{{
			Reason: "LoadBalancerTooSmall",
			Cause: fmt.Sprintf("The load balancer needs %d %s, and the type %s allows %d", needed, what, s.size.Name,
				most),
			Fix: "choose a larger one with " + spec.Prefix + "type, or split the Service",
		}}
	}
	switch {
	case ports > s.size.MaxServices:
		return tooMany("ports", ports, s.size.MaxServices)
	case len(certificates) > s.size.MaxAssignedCertificates:
		return tooMany("certificates", len(certificates), s.size.MaxAssignedCertificates)
	}
	return nil
}

func checkDeprecation(size schema.LoadBalancerType) []cloud.Problem {
	if size.Deprecation == nil {
		return nil
	}
	return []cloud.Problem{{
		Reason: "LoadBalancerTypeDeprecated", Fix: "choose another with " + spec.Prefix + "type",
		Cause: fmt.Sprintf("The type %s cannot be ordered after %s", size.Name,
			size.Deprecation.UnavailableAfter.Format("2006-01-02")),
	}}
}

// checkFixed warns of each annotation that asks for something else than the load balancer was created with.
func checkFixed(j *job, lb *schema.LoadBalancer) (warnings []cloud.Problem) {
	differs := func(key, asked, actual string) {
		if asked != "" && asked != actual && j.Request.Service.Annotations[spec.Prefix+key] != "" {
			warnings = append(warnings, cloud.Problem{
				Reason: "AnnotationIgnored",
				Cause: fmt.Sprintf("%s%s is %s, but %s has %s, which cannot change", spec.Prefix, key, asked,
					titleOf(lb.ID), actual),
				Fix: "correct the annotation, or create the Service again to get a new load balancer",
			})
		}
	}
	differs("location", j.Spec.Place.Location, lb.Location.Name)
	differs("network-zone", j.Spec.Place.Zone, lb.Location.NetworkZone)
	// Comparing a Primary IP's name would take a call.
	if _, err := netip.ParseAddr(j.Spec.PrimaryIPv4); err == nil {
		differs("primary-ipv4", j.Spec.PrimaryIPv4, lb.PublicNet.IPv4.IP)
	} else if _, err := strconv.Atoi(j.Spec.PrimaryIPv4); err == nil {
		differs("primary-ipv4", j.Spec.PrimaryIPv4, fmt.Sprint(lb.PublicNet.IPv4.ID))
	}
	return warnings
}
