{{/* ccm.args turns the values into the binary's arguments, as JSON. */}}
{{- define "ccm.args" -}}
{{- $v := index . 0 }}
{{- $s := index . 1 }}
{{- $route := $v.routeController | default dict }}
{{- $shared := $v.sharedIPLoadBalancing | default dict }}
{{- $drain := $v.drain | default dict }}
{{- $tls := $v.tlsSecrets | default dict }}

{{- $routes := eq ($s.switches.route | default (toString (not (empty $route)))) "true" }}
{{- $ipam := eq ($s.switches.nodeIPAM | default (include "ccm.text" $v.enableNodeIPAM)) "true" }}

{{- /* The kubelet expands $(NAME) in arguments, and the binary reads a list as CSV. */}}
{{- $tags := list }}
{{- range include "ccm.csv" $v.nodeBalancerTags | replace "\n" "," | replace "$" "$$" | splitList "," }}
  {{- $tags = append $tags (ternary (printf "\"%s\"" (replace "\"" "\"\"" .)) . (contains "\"" .)) }}
{{- end }}

{{- $texts := dict
      "secure-port" (ternary 10253 $v.securePort (kindIs "invalid" $v.securePort))
      "v" $v.logVerbosity
      "leader-elect-resource-name" $s.leaseName
      "leader-elect-resource-namespace" $s.leaseNamespace
      "load-balancer-class" $v.loadBalancerClass
      "backend-drain-period" $drain.period
      "drain-delay" $drain.delay
      "hold-evictions-timeout" $drain.holdTimeout
      "load-balancer-type" $shared.loadBalancerType
      "default-nodebalancer-type" $v.defaultNBType
      "nodebalancer-prefix" $v.nodeBalancerPrefix
      "nodebalancer-tags" (join "," $tags)
      "linode-tag-filter" (include "ccm.text" $v.linodeTagFilter | replace "$" "$$")
      "nodebalancer-backend-ipv4-subnet" $v.nodeBalancerBackendIPv4Subnet
      "nodebalancer-backend-ipv4-subnet-id" ($v.nodeBalancerBackendIPv4SubnetID | default $v.nodeBalancerBackendIpv4SubnetID | default "")
      "nodebalancer-backend-ipv4-subnet-name" ($v.nodeBalancerBackendIPv4SubnetName | default $v.nodeBalancerBackendIpv4SubnetName) }}
{{- $lists := dict
      "authorization-always-allow-paths" (list "/healthz" "/livez" "/readyz" (ternary "/metrics" "" (eq (include "ccm.text" $v.allowUnauthorizedMetrics) "true")))
      "watch-namespaces" $v.watchNamespaces
      "exclude-namespaces" $v.excludeNamespaces
      "take-over-from" $v.takeOverFrom
      "load-balancer-ip-namespaces" ($v.admissionPolicy).existingResourceNamespaces
      "disable-drain-on" $drain.disableOn
      "tls-secret-namespaces" $tls.namespaces
      "vpc-names" ($route.vpcNames | default $route.vpcName | default $v.vpcNames | default $v.vpcName)
      "subnet-names" ($route.subnetNames | default $v.subnetNames)
      "vpc-ids" ($route.vpcIDs | default $v.vpcIDs | default "")
      "subnet-ids" ($route.subnetIDs | default $v.subnetIDs | default "")
      "cluster-cidr" ($route.clusterCIDR | default $v.clusterCIDR)
      "service-cluster-ip-range" $v.serviceClusterIPRange }}
{{- $switches := dict
      "disable-node" (eq $s.switches.node "false")
      "disable-node-lifecycle" (eq $s.switches.nodeLifecycle "false")
      "disable-service" (eq $s.switches.service "false")
      "enable-route-controller" $routes
      "allocate-node-cidrs" $ipam
      "hold-evictions" $drain.holdEvictions
      "disable-endpoint-slices" (eq (include "ccm.text" $drain.endpointSlices) "false")
      "disable-tls-secrets" (eq (include "ccm.text" $tls.enabled) "false")
      "linodego-debug" $v.linodegoDebug
      "enable-token-health-checker" $v.tokenHealthChecker
      "allow-any-take-over" $v.allowAnyTakeOver
      "enable-ipv6-for-loadbalancers" $v.enableIPv6ForLoadBalancers
      "enable-ipv6-for-nodebalancer-backends" $v.enableIPv6ForNodeBalancerBackends
      "disable-nodebalancer-vpc-backends" $v.disableNodeBalancerVPCBackends }}
{{- if $routes }}
  {{- $_ := set $texts "configure-cloud-routes" $route.configureCloudRoutes }}
  {{- $_ := set $texts "route-reconciliation-period" $route.routeReconciliationPeriod }}
{{- end }}
{{- if $ipam }}
  {{- $_ := set $texts "node-cidr-mask-size-ipv4" ($v.nodeCIDRMaskSizeIPv4 | default "") }}
  {{- $_ := set $texts "node-cidr-mask-size-ipv6" ($v.nodeCIDRMaskSizeIPv6 | default "") }}
  {{- $_ := set $switches "disable-ipv6-node-cidr-allocation" $v.disableIPv6NodeCIDRAllocation }}
{{- end }}

{{- $args := list }}
{{- if eq (include "ccm.text" $v.guardNodePorts) "false" }}{{ $_ := set $texts "guard-node-ports" "false" }}{{ end }}
{{- if eq $s.switches.nodeFirewall "true" }}
  {{- $firewall := $v.nodeFirewall | default dict }}
  {{- $_ := set $switches "enable-node-firewall" true }}
  {{- $_ := set $texts "node-firewall-id" ($firewall.id | default "") }}
  {{- $_ := set $texts "node-firewall-trial-period" $firewall.trialPeriod }}
  {{- $_ := set $lists "node-firewall-control-plane-sources" $firewall.controlPlaneSources }}
  {{- $_ := set $lists "node-firewall-control-plane-ports" $firewall.controlPlanePorts }}
  {{- $_ := set $lists "node-firewall-etcd-sources" $firewall.etcdSources }}
  {{- $_ := set $lists "node-firewall-ssh-sources" $firewall.sshSources }}
  {{- range $firewall.allow }}{{ $args = append $args (print "--node-firewall-allow=" (trim .)) }}{{ end }}
{{- end }}
{{- range $flag, $value := $texts }}
  {{- with include "ccm.text" $value }}{{ $args = append $args (printf "--%s=%s" $flag .) }}{{ end }}
{{- end }}
{{- range $flag, $value := $lists }}
  {{- with include "ccm.csv" $value }}{{ $args = append $args (printf "--%s=%s" $flag .) }}{{ end }}
{{- end }}
{{- range $flag, $value := $switches }}
  {{- if eq (include "ccm.text" $value) "true" }}{{ $args = append $args (print "--" $flag) }}{{ end }}
{{- end }}
{{- range $key, $value := $v.serviceDefaults }}
  {{- $text := ternary (include "ccm.csv" $value) (include "ccm.text" $value) (kindIs "slice" $value) }}
  {{- with $text }}{{ $args = append $args (printf "--service-default=%s=%s" $key (replace "$" "$$" .)) }}{{ end }}
{{- end }}
{{- sortAlpha $args | toJson }}
{{- end }}
