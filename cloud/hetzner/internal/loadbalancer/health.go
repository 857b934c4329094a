package loadbalancer

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/balancer/apidriver"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
)

// healthAge lets one list serve all the Services that look at their health, at two calls a minute.
const healthAge = 30 * time.Second

func (d *driver) readHealth(ctx context.Context, j *job, known state) (state, []cloud.PortHealth, error) {
	moment := time.Now().Add(-healthAge)
	read, _ := d.inventory.known(j.Record.ID)
	if read.foreseen && read.at.After(moment) {
		moment = read.at
	}
	all, err := d.inventory.list(ctx, balancer.Filter{Since: moment})
	if err != nil {
		return known, nil, apidriver.Explain(err, "The health of the load balancer cannot be read")
	}
	for _, b := range all {
		if b.ID == j.Record.ID {
			return known, healthOf(j, nativeOf(b)), nil
		}
	}
	return known, nil, nil
}

// activity never finds the machines gone: a deleted server's target goes with it, and nothing proves a Robot server gone.
func (d *driver) activity(ctx context.Context, s state, _ []netip.Addr) (activity balancer.Activity) {
	servers, err := d.servers.Catalog.Settled(ctx)
	for t, listing := range eachTarget(s.lb, true) {
		if err == nil && servers.ByID[t.server] != nil && !servers.ByID[t.server].Off {
			activity.Machines = cloud.Present
		}
		for _, health := range listing.HealthStatus {
			switch health.Status {
			case "healthy":
				activity.Up++
			case "unhealthy":
				activity.Down++
			}
		}
	}
	return activity
}

// healthAt returns the zero value for a target that has not been checked on a port.
func healthAt(listing schema.LoadBalancerTarget, number int) (health schema.LoadBalancerTargetHealthStatus) {
	for _, status := range listing.HealthStatus {
		if status.ListenPort == number {
			health = status
		}
	}
	return health
}

func healthOf(j *job, lb *schema.LoadBalancer) []cloud.PortHealth {
	ports := []cloud.PortHealth{}
	for _, asked := range j.Spec.Ports {
		open := findPort(lb, asked.Number)
		if open == nil {
			continue
		}
		health := cloud.PortHealth{Port: balancer.PortKey{Number: asked.Number}.String(), CheckDelay: timeToFail(*open)}
		var findings []string
		for _, listing := range eachTarget(lb, true) {
			switch status := healthAt(listing, asked.Number); status.Status {
			case "healthy":
				health.Up++
			case "unhealthy":
				health.Down, findings = health.Down+1, append(findings, findingOf(status))
			}
		}
		if health.Up == 0 && health.Down > 0 {
			health.Advice = advice(j, lb, *open, findings)
		}
		ports = append(ports, health)
	}
	return ports
}

// timeToFail is how long a target that has lost its pod may still get traffic, since nothing but its check takes it out.
func timeToFail(open port) time.Duration {
	check := checkOf(open)
	return time.Duration((1+check.Retries)*check.Interval+check.Timeout) * time.Second
}

func findingOf(status schema.LoadBalancerTargetHealthStatus) (finding string) {
	set(&finding, status.Detail)
	if status.HTTPStatusCode != nil {
		finding += fmt.Sprint(" ", *status.HTTPStatusCode)
	}
	return strings.TrimSpace(finding)
}

func advice(j *job, lb *schema.LoadBalancer, open port, findings []string) string {
	check := checkOf(open)
	causes := []string{
		fmt.Sprintf("check that a pod is ready, and that no firewall keeps the load balancer from the Nodes' port %d", check.Port),
	}
	if check.HTTP != nil {
		causes = append(causes, fmt.Sprintf("check that %s answers with %s", check.HTTP.Path,
			strings.Join(check.HTTP.StatusCodes, " or ")))
	}
	if len(lb.PrivateNet) > 0 && balancer.Shows(j.Request.Service, lb.PrivateNet[0].IP) {
		causes = append(causes, "if kube-proxy is in IPVS mode, set "+spec.Prefix+
			"disable-private-ingress, since each Node takes the load balancer's private address for its own")
	}
	if open.Proxyprotocol {
		causes = append(causes, "check that the pods expect the PROXY header")
	}
	findings = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(findings))), func(text string) bool {
		return text == ""
	})
	if len(findings) > 0 {
		causes[0] = "Hetzner reports " + strings.Join(findings, ", ") + ", so " + causes[0]
	}
	return strings.Join(causes, "; ")
}
