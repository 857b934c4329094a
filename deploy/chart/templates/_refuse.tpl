{{/* ccm.refuse stops at values that contradict each other. A schema could, but not with a message of ours. */}}
{{- define "ccm.refuse" -}}
{{- $v := index . 0 }}
{{- $s := index . 1 }}
{{- $f := $s.flags }}
{{- $on := $s.switches }}
{{- $monitor := $v.podMonitor | default dict }}
{{- $policy := $v.admissionPolicy | default dict }}
{{- $routes := and (eq (get $f "enable-route-controller") "true") (ne (get $f "configure-cloud-routes") "false") }}
{{- $ipam := eq (get $f "allocate-node-cidrs") "true" }}
{{- $firewall := eq (get $f "enable-node-firewall") "true" }}
{{- $noNodes := or $s.scoped (and (eq $on.node "false") (eq $on.nodeLifecycle "false") (not $routes) (not $ipam) (not $firewall)) }}
{{- $faults := dict
  "image.repository is Linode's image, which does not take this chart's arguments: name your build of linode-ccm, and drop image.tag if it is Linode's"
    (regexMatch "(^|/)linode/linode-cloud-controller-manager($|[:@])" (lower $v.image.repository))
  "apiToken needs region: set it, such as us-ord"
    (and $v.apiToken (not $v.region))
  "watchNamespaces is set but names no namespace: name one, or leave it empty to serve the whole cluster"
    (and $v.watchNamespaces (not $s.scoped))
  "watchNamespaces contradicts excludeNamespaces: drop one"
    (and $s.scoped (get $f "exclude-namespaces"))
  "watchNamespaces runs no controller that writes Nodes: turn off controllers.node, nodeLifecycle, nodeFirewall, route (routeController) and nodeIPAM (enableNodeIPAM)"
    (and $s.scoped (or (eq $on.node "true") (eq $on.nodeLifecycle "true") $routes $ipam $firewall))
  "a managed Node firewall needs nodeFirewall.controlPlaneSources and nodeFirewall.sshSources: list who may get in, or say none"
    (and $firewall (not (get $f "node-firewall-id")) (not (and (get $f "node-firewall-control-plane-sources") (get $f "node-firewall-ssh-sources"))))
  "nodeFirewall.id leaves the firewall's rules alone: drop it, or drop controlPlaneSources, etcdSources, sshSources and allow"
    (and $firewall (get $f "node-firewall-id") (or (get $f "node-firewall-control-plane-sources") (get $f "node-firewall-etcd-sources") (get $f "node-firewall-ssh-sources") (get $f "node-firewall-allow")))
  "nodeFirewall is set, but its controller is not on: set controllers.nodeFirewall.enabled to true or false"
    (and (not $firewall) (not $on.nodeFirewall) (compact (values ($v.nodeFirewall | default dict))))
  "every controller is off: enable one under controllers"
    (and $noNodes (eq $on.service "false"))
  "controllers.nodeIPAM.enabled contradicts enableNodeIPAM: drop one"
    (and $on.nodeIPAM (include "ccm.text" $v.enableNodeIPAM) (ne $on.nodeIPAM (include "ccm.text" $v.enableNodeIPAM)))
  "controllers.route.enabled contradicts routeController.configureCloudRoutes: drop one"
    (and (eq $on.route "true") (not $routes))
  "the route controller needs a VPC: set vpcNames or vpcIDs"
    (and $routes (not (get $f "vpc-names")) (not (get $f "vpc-ids")))
  "the route and node IPAM controllers need clusterCIDR: set it to the pods' range"
    (and (or $routes $ipam) (not (get $f "cluster-cidr")))
  "vpcNames contradicts vpcIDs: drop one"
    (and (get $f "vpc-names") (get $f "vpc-ids"))
  "subnetNames contradicts subnetIDs: drop one"
    (and (get $f "subnet-names") (get $f "subnet-ids"))
  "subnetIDs needs a VPC: set vpcIDs"
    (and (get $f "subnet-ids") (not (get $f "vpc-ids")) (not (get $f "vpc-names")))
  "nodeBalancerBackendIPv4SubnetID contradicts nodeBalancerBackendIPv4SubnetName: drop one"
    (and (get $f "nodebalancer-backend-ipv4-subnet-id") (get $f "nodebalancer-backend-ipv4-subnet-name"))
  "tlsSecrets.enabled=false contradicts tlsSecrets.namespaces: drop one"
    (and (eq (get $f "disable-tls-secrets") "true") (get $f "tls-secret-namespaces"))
  "sharedIPLoadBalancing with cilium-bgp is not supported, and going on would create a NodeBalancer for every Service: drop it if that is what you want, and set controllers.service.enabled=false if not"
    (eq (get $f "load-balancer-type" | lower) "cilium-bgp")
  "admissionPolicy's lists of namespaces limit nothing without admissionPolicy.enabled: set it, or drop them"
    (and (or $policy.premiumNamespaces $policy.existingResourceNamespaces $policy.accessOverrideNamespaces) (ne (include "ccm.text" $policy.enabled) "true"))
  "podMonitor needs a way in: set podMonitor.tokenSecret, or allowUnauthorizedMetrics"
    (and $monitor.enabled (not $monitor.tokenSecret) (not (contains "/metrics" (get $f "authorization-always-allow-paths"))))
  "podMonitor contradicts securePort=0: drop one"
    (and $monitor.enabled (eq (get $f "secure-port") "0")) }}
{{- range get $f "tls-secret-namespaces" | splitList "," | compact }}
  {{- $_ := set $faults (printf "tlsSecrets.namespaces has %s, which is not served: drop it, or change watchNamespaces or excludeNamespaces" .)
        (or (has . (get $f "exclude-namespaces" | splitList ",")) (and $s.scoped (not (has . (get $f "watch-namespaces" | splitList ","))))) }}
{{- end }}
{{- $found := list }}
{{- range $message, $holds := $faults }}{{ if $holds }}{{ $found = append $found $message }}{{ end }}{{ end }}
{{- with $found }}{{ fail (printf "the values cannot work:\n- %s" (join "\n- " .)) }}{{ end }}
{{- end }}
