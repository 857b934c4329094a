package api

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

// callCounter is the metric of Linode's own controller, which existing dashboards read.
type callCounter struct{ *prometheus.CounterVec }

func newCallCounter(registry prometheus.Registerer) (callCounter, error) {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "ccm_linode_client_requests_total",
		Help: "Calls to the Linode API, under the name and labels that Linode's controller uses.",
	}, []string{"method", "result"})
	return callCounter{counter}, registry.Register(counter)
}

func (c callCounter) count(operation string, failure *cloudapi.Error) {
	result := "ok"
	if failure != nil {
		result = "error"
	}
	c.WithLabelValues(methodName(operation), result).Inc()
}

// methodName gives an operation the name of its linodego method, which existing dashboards select by.
func methodName(operation string) string {
	method, path, _ := strings.Cut(operation, " ")
	collection, single := strings.CutSuffix(path, "/{id}")
	noun, known := map[string]string{
		"/linode/instances":                              "Instance",
		"/linode/instances/{id}/interfaces":              "Interface",
		"/linode/instances/{id}/configs/{id}/interfaces": "InstanceConfigInterface",
		"/nodebalancers":                                 "NodeBalancer",
		"/nodebalancers/{id}/configs":                    "NodeBalancerConfig",
		"/nodebalancers/{id}/configs/{id}/nodes":         "NodeBalancerNode",
		"/nodebalancers/{id}/firewalls":                  "NodeBalancerFirewall",
		"/networking/firewalls":                          "Firewall",
		"/networking/firewalls/{id}/rules":               "FirewallRules",
		"/networking/firewalls/{id}/devices":             "FirewallDevice",
		"/networking/reserved/ips":                       "ReservedIPAddress",
		"/account/events":                                "Event",
		"/vpcs":                                          "VPC",
		"/vpcs/{id}/subnets":                             "VPCSubnet",
		"/vpcs/{id}/ips":                                 "VPCIPAddress",
		"/vpcs/{id}/ipv6s":                               "VPCIPv6Address",
	}[collection]
	switch {
	case path == "/profile":
		return "GetProfile"
	case strings.HasSuffix(path, "/rebuild"):
		return "RebuildNodeBalancerConfig"
	case !known:
		return operation
	case method == "GET" && !single && strings.HasSuffix(noun, "Address"):
		return "List" + noun + "es"
	case method == "GET" && !single:
		return "List" + noun + "s"
	}
	return map[string]string{"GET": "Get", "POST": "Create", "PUT": "Update", "DELETE": "Delete"}[method] + noun
}
