package hetznertest

// routes maps each operation to its handler.
func routes() map[string]handler {
	all := map[string]handler{
		"GET /actions":      getActions,
		"GET /actions/{id}": getAction(""),

		"GET /locations":                listLocations,
		"GET /locations/{id}":           getLocation,
		"GET /server_types":             listServerTypes,
		"GET /load_balancer_types":      listLoadBalancerTypes,
		"GET /load_balancer_types/{id}": getLoadBalancerType,

		"GET /servers":                                   listServers,
		"POST /servers":                                  createServer,
		"GET /servers/{id}":                              func(c *call) (any, error) { return c.servers.get(c) },
		"PUT /servers/{id}":                              updateServer,
		"DELETE /servers/{id}":                           deleteServer,
		"POST /servers/{id}/actions/poweron":             setPower("start_server", Running),
		"POST /servers/{id}/actions/poweroff":            setPower("stop_server", Off),
		"POST /servers/{id}/actions/shutdown":            setPower("shutdown_server", Off),
		"POST /servers/{id}/actions/attach_to_network":   attachServer,
		"POST /servers/{id}/actions/detach_from_network": detachServer,

		"GET /load_balancers":                                        listBalancers,
		"POST /load_balancers":                                       createBalancer,
		"GET /load_balancers/{id}":                                   getBalancer,
		"PUT /load_balancers/{id}":                                   updateBalancer,
		"DELETE /load_balancers/{id}":                                deleteBalancer,
		"POST /load_balancers/{id}/actions/add_service":              addService,
		"POST /load_balancers/{id}/actions/update_service":           updateService,
		"POST /load_balancers/{id}/actions/delete_service":           deleteService,
		"POST /load_balancers/{id}/actions/add_target":               addTarget,
		"POST /load_balancers/{id}/actions/remove_target":            removeTarget,
		"POST /load_balancers/{id}/actions/attach_to_network":        attachBalancer,
		"POST /load_balancers/{id}/actions/detach_from_network":      detachBalancer,
		"POST /load_balancers/{id}/actions/enable_public_interface":  enablePublicInterface,
		"POST /load_balancers/{id}/actions/disable_public_interface": disablePublicInterface,
		"POST /load_balancers/{id}/actions/change_algorithm":         changeAlgorithm,
		"POST /load_balancers/{id}/actions/change_type":              changeType,
		"POST /load_balancers/{id}/actions/change_dns_ptr":           changeReverseDNS,
		"POST /load_balancers/{id}/actions/change_protection":        protectBalancer,

		"GET /primary_ips":                                 listPrimaryIPs,
		"POST /primary_ips":                                createPrimaryIP,
		"GET /primary_ips/{id}":                            func(c *call) (any, error) { return c.primaryIPs.get(c) },
		"PUT /primary_ips/{id}":                            updatePrimaryIP,
		"DELETE /primary_ips/{id}":                         deletePrimaryIP,
		"POST /primary_ips/{id}/actions/change_protection": protectPrimaryIP,

		"GET /certificates":                     listCertificates,
		"POST /certificates":                    createCertificate,
		"GET /certificates/{id}":                func(c *call) (any, error) { return c.certificates.get(c) },
		"PUT /certificates/{id}":                func(c *call) (any, error) { return c.certificates.update(c, nil) },
		"DELETE /certificates/{id}":             deleteCertificate,
		"POST /certificates/{id}/actions/retry": retryCertificate,

		"GET /networks":                                 listNetworks,
		"POST /networks":                                createNetwork,
		"GET /networks/{id}":                            func(c *call) (any, error) { return c.networks.get(c) },
		"PUT /networks/{id}":                            updateNetwork,
		"DELETE /networks/{id}":                         deleteNetwork,
		"POST /networks/{id}/actions/add_subnet":        addSubnet,
		"POST /networks/{id}/actions/delete_subnet":     deleteSubnet,
		"POST /networks/{id}/actions/add_route":         addRoute,
		"POST /networks/{id}/actions/delete_route":      deleteRoute,
		"POST /networks/{id}/actions/change_ip_range":   changeIPRange,
		"POST /networks/{id}/actions/change_protection": protectNetwork,
	}
	for _, kind := range []string{kindServer, kindBalancer, kindNetwork, kindCertificate, kindPrimaryIP} {
		all["GET /"+kind+"s/actions"] = listActionsOfKind(kind)
		all["GET /"+kind+"s/actions/{id}"] = getAction(kind)
		all["GET /"+kind+"s/{id}/actions"] = listActionsOfResource(kind)
	}
	return all
}
