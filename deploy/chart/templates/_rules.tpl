{{/* ccm.faults checks the arguments, and the variables by name, that the pod would get. */}}
{{- define "ccm.faults" -}}
{{- include "ccm.defaultFaults" (list .table (include "ccm.valuesOf" (list "service-default" .args) | fromJsonArray)) }}
{{- include "ccm.flagFaults" (list .args (include "ccm.sharedFlagRules" . | fromYaml)) }}
{{- include "ccm.flagFaults" (list .args (include "ccm.flagRules" .table | fromYaml)) }}
{{- include "ccm.podRangeFaults" (include "ccm.flags" .args | fromJson) }}
{{- range $name, $rule := include "ccm.variableRules" . | fromYaml }}
  {{- include "ccm.valueFaults" (list (print "the variable " $name) $rule (include "ccm.seen" (get $.variables $name))) }}
{{- end }}
{{- end }}

{{/* ccm.flagRules gives, as YAML, the rules of the flags that only this chart's values set. */}}
{{- define "ccm.flagRules" -}}
{{- $p := include "ccm.patterns" . | fromJson }}
{{- $span := printf `%s(\s*-\s*%[1]s)?` $p.port }}
default-nodebalancer-type: {{ merge (dict "value" "defaultNBType") (get .keys "nodebalancer-type") | toJson }}
load-balancer-type: {value: sharedIPLoadBalancing.loadBalancerType, allowed: nodebalancer, pattern: '(?i)^nodebalancer$'}
nodebalancer-prefix: {value: nodeBalancerPrefix, allowed: '1 to 19 letters, digits, - or _', pattern: '^[-\w]{1,19}$'}
nodebalancer-tags: {value: nodeBalancerTags, each: true, allowed: tags of 3 to 50 characters, pattern: '^(.{3,50}|.*".*)$'}
nodebalancer-backend-ipv4-subnet: {value: nodeBalancerBackendIPv4Subnet, allowed: an IPv4 CIDR, pattern: '^{{ $p.ipv4CIDR }}$'}
vpc-ids: &ids {value: vpcIDs, each: true, allowed: IDs above 0, pattern: '^[+]?0*[1-9][0-9]*$'}
subnet-ids: {<<: *ids, value: subnetIDs}
node-cidr-mask-size-ipv4: {value: nodeCIDRMaskSizeIPv4, allowed: 1 to 32, bounds: [0, 32]}
node-cidr-mask-size-ipv6: {value: nodeCIDRMaskSizeIPv6, allowed: 1 to 128, bounds: [0, 128]}
node-firewall-control-plane-sources: &sources
  value: nodeFirewall.controlPlaneSources
  allowed: addresses and CIDRs, or only none
  pattern: '^[,\s]*((?i:none)[,\s]*|({{ $p.range }} *($|[,\n][,\s]*))+)$'
node-firewall-etcd-sources: {<<: *sources, value: nodeFirewall.etcdSources}
node-firewall-ssh-sources: {<<: *sources, value: nodeFirewall.sshSources}
node-firewall-control-plane-ports:
  {value: nodeFirewall.controlPlanePorts, each: true, allowed: 'ports, and ranges such as 50000-50001', pattern: '^{{ $span }}$'}
node-firewall-allow:
  value: nodeFirewall.allow
  allowed: a rule such as tcp 80,443 from 192.0.2.0/24
  pattern: '(?i)^((tcp|udp|sctp|0*(6|17|132))\s[,\s]*{{ $span }}(\s*[,\n][,\s]*{{ $span }})*[,\s]*|(esp|ah|gre|all|0*(1?[0-9]?[0-9]|2[0-4][0-9]|25[0-5]))\s*)\sfrom\s[,\s]*({{ $p.range }} *($|[,\n][,\s]*))+$'
node-firewall-trial-period:
  {value: nodeFirewall.trialPeriod, allowed: 'a duration above 0, such as 1m', pattern: '^{{ $p.duration }}$', forbidden: '^[^1-9]*$'}
{{- end }}

{{/* ccm.variableRules gives, as YAML, the rules of the binary's variables. */}}
{{- define "ccm.variableRules" -}}
{{- $p := include "ccm.patterns" . | fromJson }}
LINODE_REGION: {allowed: 'the ID of a region, such as us-ord', pattern: '(?i)^[-a-z0-9]+$'}
LINODE_API_VERSION: {allowed: v4 or v4beta, pattern: '(?i)^/*v[0-9][a-z0-9]*/*$'}
LINODE_EXTERNAL_SUBNET: {allowed: a CIDR, pattern: '^{{ $p.cidr }}$'}
LINODE_HOSTNAME_ONLY_INGRESS: {{ get .table.keys "hostname-only-ingress" | toJson }}
LINODE_INSTANCE_CACHE_TTL: &seconds {allowed: a number of seconds, pattern: '^([+]?[0-9]*[.]?[0-9]*|{{ $p.duration }})$'}
LINODE_ROUTES_CACHE_TTL_SECONDS: *seconds
LINODE_METADATA_TTL: *seconds
LINODE_REQUEST_TIMEOUT_SECONDS: *seconds
LINODE_API_TOKEN_CACHE_TTL_SECONDS: *seconds
{{- end }}

{{/* ccm.podRangeFaults checks that node IPAM has an IPv4 range, and that a Node's part fits in it. */}}
{{- define "ccm.podRangeFaults" -}}
{{- if and (eq (get . "allocate-node-cidrs") "true") (include "ccm.seen" (get . "cluster-cidr")) }}
  {{- $size := get . "node-cidr-mask-size-ipv4" | atoi | default 24 }}
  {{- range regexFindAll "[0-9]+([.][0-9]+){3}/[0-9]+" (get . "cluster-cidr") -1 }}
    {{- if lt $size (base . | atoi) }}
      {{- printf "no /%d fits in clusterCIDR %s: raise nodeCIDRMaskSizeIPv4, or widen the range\n" $size . }}
    {{- end }}
  {{- else }}
    {{- print "node IPAM needs an IPv4 range in clusterCIDR, such as 10.192.0.0/10\n" }}
  {{- end }}
{{- end }}
{{- end }}
