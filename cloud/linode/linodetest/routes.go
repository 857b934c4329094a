package linodetest

type route struct {
	area      string // the scope without its access level; empty when any token will do
	handle    func(*call) (any, error)
	paginated bool // counts against the lower rate limit
	public    bool // needs no token
}

func (r route) scope(write bool) string {
	switch {
	case r.area == "":
		return "*"
	case write:
		return r.area + ":read_write"
	}
	return r.area + ":read_only"
}

func single(area string, handle func(*call) (any, error)) (route, bool) {
	return route{area: area, handle: handle}, true
}

func paged(area string, handle func(*call) (any, error)) (route, bool) {
	return route{area: area, handle: handle, paginated: true}, true
}

func findRoute(operation string) (route, bool) {
	switch operation {
	case "GET /profile":
		return single("", getProfile)
	case "GET /account/settings":
		return single("account", getAccountSettings)
	case "GET /account/events":
		return paged("events", listEvents)

	case "GET /linode/instances":
		return paged("linodes", listLinodes)
	case "POST /linode/instances":
		return single("linodes", createLinode)
	case "DELETE /linode/instances/{id}":
		return single("linodes", deleteLinode)
	case "GET /linode/types":
		return route{handle: listLinodeTypes, paginated: true, public: true}, true
	case "GET /linode/instances/{id}":
		return single("linodes", getLinode)
	case "GET /linode/instances/{id}/ips":
		return single("linodes", getLinodeIPs)
	case "POST /linode/instances/{id}/ips":
		return single("linodes", addPrivateIP)
	case "PUT /linode/instances/{id}/firewalls":
		return single("linodes", replaceLinodeFirewalls)
	case "GET /linode/instances/{id}/firewalls":
		return paged("linodes", listLinodeFirewalls)
	case "GET /linode/instances/{id}/interfaces/{id}/firewalls":
		return paged("linodes", listInterfaceFirewalls)
	case "GET /linode/instances/{id}/configs":
		return paged("linodes", listLinodeConfigs)
	case "GET /linode/instances/{id}/configs/{id}/interfaces":
		return single("linodes", listConfigInterfaces)
	case "GET /linode/instances/{id}/configs/{id}/interfaces/{id}":
		return single("linodes", getConfigInterface)
	case "PUT /linode/instances/{id}/configs/{id}/interfaces/{id}":
		return single("linodes", updateConfigInterface)
	case "GET /linode/instances/{id}/interfaces":
		return single("linodes", listInterfaces)
	case "GET /linode/instances/{id}/interfaces/{id}":
		return single("linodes", getInterface)
	case "PUT /linode/instances/{id}/interfaces/{id}":
		return single("linodes", updateInterface)

	case "GET /nodebalancers":
		return paged("nodebalancers", listNodeBalancers)
	case "POST /nodebalancers":
		return single("nodebalancers", createNodeBalancer)
	case "GET /nodebalancers/{id}":
		return single("nodebalancers", getNodeBalancer)
	case "PUT /nodebalancers/{id}":
		return single("nodebalancers", updateNodeBalancer)
	case "DELETE /nodebalancers/{id}":
		return single("nodebalancers", deleteNodeBalancer)
	case "GET /nodebalancers/{id}/firewalls":
		return paged("nodebalancers", listNodeBalancerFirewalls)
	case "PUT /nodebalancers/{id}/firewalls":
		return single("nodebalancers", replaceNodeBalancerFirewalls)
	case "GET /nodebalancers/{id}/vpcs":
		return paged("nodebalancers", listNodeBalancerVPCs)
	case "GET /nodebalancers/{id}/vpcs/{id}":
		return single("nodebalancers", getNodeBalancerVPC)
	case "GET /nodebalancers/{id}/configs":
		return paged("nodebalancers", listConfigs)
	case "POST /nodebalancers/{id}/configs":
		return single("nodebalancers", createConfig)
	case "GET /nodebalancers/{id}/configs/{id}":
		return single("nodebalancers", getConfig)
	case "PUT /nodebalancers/{id}/configs/{id}":
		return single("nodebalancers", updateConfig)
	case "DELETE /nodebalancers/{id}/configs/{id}":
		return single("nodebalancers", deleteConfig)
	case "POST /nodebalancers/{id}/configs/{id}/rebuild":
		return single("nodebalancers", rebuildConfig)
	case "GET /nodebalancers/{id}/configs/{id}/nodes":
		return paged("nodebalancers", listBackends)
	case "POST /nodebalancers/{id}/configs/{id}/nodes":
		return single("nodebalancers", createBackend)
	case "GET /nodebalancers/{id}/configs/{id}/nodes/{id}":
		return single("nodebalancers", getBackend)
	case "PUT /nodebalancers/{id}/configs/{id}/nodes/{id}":
		return single("nodebalancers", updateBackend)
	case "DELETE /nodebalancers/{id}/configs/{id}/nodes/{id}":
		return single("nodebalancers", deleteBackend)
	case "GET /nodebalancers/types":
		return route{handle: listNodeBalancerTypes, paginated: true, public: true}, true

	case "GET /locks":
		return paged("account", listLocks)
	case "POST /locks":
		return single("account", createLock)
	case "DELETE /locks/{id}":
		return single("account", deleteLock)

	case "GET /networking/firewalls":
		return paged("firewall", listFirewalls)
	case "POST /networking/firewalls":
		return single("firewall", createFirewall)
	case "GET /networking/firewalls/settings":
		return single("firewall", getFirewallSettings)
	case "PUT /networking/firewalls/settings":
		return single("firewall", updateFirewallSettings)
	case "GET /networking/firewalls/{id}":
		return single("firewall", getFirewall)
	case "PUT /networking/firewalls/{id}":
		return single("firewall", updateFirewall)
	case "DELETE /networking/firewalls/{id}":
		return single("firewall", deleteFirewall)
	case "GET /networking/firewalls/{id}/rules":
		return single("firewall", getRules)
	case "PUT /networking/firewalls/{id}/rules":
		return single("firewall", replaceRules)
	case "GET /networking/firewalls/{id}/devices":
		return paged("firewall", listDevices)
	case "POST /networking/firewalls/{id}/devices":
		return single("firewall", createDevice)
	case "GET /networking/firewalls/{id}/devices/{id}":
		return single("firewall", getDevice)
	case "DELETE /networking/firewalls/{id}/devices/{id}":
		return single("firewall", deleteDevice)

	case "GET /networking/reserved/ips":
		return paged("ips", listReservedIPs)
	case "POST /networking/reserved/ips":
		return single("ips", createReservedIP)
	case "GET /networking/reserved/ips/{address}":
		return single("ips", getReservedIP)
	case "DELETE /networking/reserved/ips/{address}":
		return single("ips", deleteReservedIP)

	case "GET /regions":
		return paged("", listRegions)

	case "GET /vpcs":
		return paged("", listVPCs)
	case "POST /vpcs":
		return single("vpc", createVPC)
	case "DELETE /vpcs/{id}":
		return single("vpc", deleteVPC)
	case "GET /vpcs/{id}":
		return single("", getVPC)
	case "GET /vpcs/{id}/subnets":
		return paged("", listSubnets)
	case "GET /vpcs/{id}/subnets/{id}":
		return single("", getSubnet)
	case "GET /vpcs/ips", "GET /vpcs/{id}/ips":
		return paged("ips", listVPCIPs)
	case "GET /vpcs/ipv6s", "GET /vpcs/{id}/ipv6s":
		return paged("ips", listVPCIPv6s)
	}
	return route{}, false
}
