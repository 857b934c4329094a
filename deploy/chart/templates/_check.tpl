{{/*
What every provider's chart uses to stop at a value that the binary would refuse. The others link to this file.
A template whose name ends in Faults prints one line for each fault.
*/}}

{{/* ccm.stop fails if it is given any faults. */}}
{{- define "ccm.stop" -}}
{{- with splitList "\n" . | compact | uniq }}{{ fail (printf "the values cannot work:\n- %s" (join "\n- " .)) }}{{ end }}
{{- end }}

{{/* ccm.valueFaults checks a name's text against a rule, which is an annotation.Rule. With "each", it checks a list's entries. */}}
{{- define "ccm.valueFaults" -}}
{{- $name := index . 0 }}
{{- $rule := index . 1 }}
{{- $whole := index . 2 | trim }}
{{- range ternary (regexSplit "[,\n]" $whole -1) (list $whole) (hasKey $rule "each") }}
  {{- $text := trim . }}
  {{- $bad := or (and $rule.pattern (not (regexMatch $rule.pattern $text))) (and $rule.forbidden (regexMatch $rule.forbidden $text)) }}
  {{- with $rule.bounds }}
    {{- $number := ternary (include "ccm.seconds" $text) (regexFind "-?[0-9]+" $text) (hasKey $rule "duration") | float64 }}
    {{- $bad = or $bad (lt $number (first . | float64)) (gt $number (last . | float64)) }}
  {{- end }}
  {{- if and $text $bad }}{{ printf "%s has %q (allowed: %s)\n" $name (abbrev 80 $text) $rule.allowed }}{{ end }}
{{- end }}
{{- end }}

{{/* ccm.seconds prints the whole seconds of a Go duration or a bare number, and 0 for other text. */}}
{{- define "ccm.seconds" -}}
{{- $text := regexReplaceAll "[,\\s]+$" . "" }}
{{- $start := toDate "2006" "2000" }}
{{- $end := dateModify (regexReplaceAll "^[+-]?[0-9]+$" $text "${0}s") $start }}
{{- sub (unixEpoch $end) (unixEpoch $start) }}
{{- end }}

{{/* ccm.didYouMean offers the known name that shares most pairs of letters with a mistyped one, if any is near. */}}
{{- define "ccm.didYouMean" -}}
{{- $typed := first . }}
{{- $nearest := "" }}
{{- $best := 50 }}
{{- range $known := last . | sortAlpha }}
  {{- $shared := dict }}
  {{- range $i := until (sub (len $known) 1 | int) }}
    {{- $pair := substr $i (add $i 2 | int) $known }}
    {{- if contains $pair $typed }}{{ $_ := set $shared $pair true }}{{ end }}
  {{- end }}
  {{- $percent := div (mul 200 (len $shared)) (add (len $typed) (len $known)) }}
  {{- if gt $percent $best }}{{ $nearest = $known }}{{ $best = $percent }}{{ end }}
{{- end }}
{{- with $nearest }} (did you mean {{ . }}?){{ end }}
{{- end }}

{{/* ccm.seen prints an argument or a variable as the binary gets it, or nothing if the kubelet puts a $(NAME) in it. */}}
{{- define "ccm.seen" -}}
{{- if not (contains "$(" (replace "$$" "" .)) }}{{ replace "$$" "$" . }}{{ end }}
{{- end }}

{{/* ccm.valuesOf lists, as JSON, each value that the arguments give to one flag. */}}
{{- define "ccm.valuesOf" -}}
{{- $flag := print "--" (first .) }}
{{- $values := list }}
{{- $previous := "" }}
{{- range last . }}
  {{- if or (eq $previous $flag) (hasPrefix (print $flag "=") .) }}
    {{- $values = append $values (include "ccm.seen" (trimPrefix (print $flag "=") .)) }}
  {{- end }}
  {{- $previous = . }}
{{- end }}
{{- compact $values | toJson }}
{{- end }}

{{/* ccm.flagFaults checks arguments against rules by flag. A rule's "value" names the chart's value that sets the flag. */}}
{{- define "ccm.flagFaults" -}}
{{- $args := first . }}
{{- range $flag, $rule := last . }}
  {{- range include "ccm.valuesOf" (list $flag $args) | fromJsonArray }}
    {{- include "ccm.valueFaults" (list (printf "%s (--%s)" $rule.value $flag) $rule .) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* ccm.patterns gives parts of patterns, as JSON. */}}
{{- define "ccm.patterns" -}}
{{- $octet := "(25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])" }}
{{- $ipv4 := printf "(%s[.]){3}%[1]s" $octet }}
{{- $ipv6 := printf "((%[1]s:){6}(%[1]s:%[1]s|%[2]s)|(%[1]s(:%[1]s){0,6})?::((%[1]s:){0,6}(%[1]s|%[2]s))?)" "[0-9a-fA-F]{1,4}" $ipv4 }}
{{- $mask4 := "/(3[0-2]|[12]?[0-9])" }}
{{- $mask6 := "/(12[0-8]|(1[01]|[1-9])?[0-9])" }}
{{- toJson (dict
      "ipv4CIDR" (print $ipv4 $mask4)
      "cidr" (printf "(%s%s|%s%s)" $ipv4 $mask4 $ipv6 $mask6)
      "range" (printf "(%s(%s)?|%s(%s)?)" $ipv4 $mask4 $ipv6 $mask6)
      "port" "0*([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])"
      "duration" "[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+") }}
{{- end }}

{{/* ccm.sharedFlagRules gives, as YAML, the rules of the flags that every program has. */}}
{{- define "ccm.sharedFlagRules" -}}
{{- $p := include "ccm.patterns" . | fromJson }}
watch-namespaces: &namespaces
  {value: watchNamespaces, each: true, allowed: names of namespaces, pattern: '(?i)^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'}
exclude-namespaces: {<<: *namespaces, value: excludeNamespaces}
tls-secret-namespaces: {<<: *namespaces, value: tlsSecrets.namespaces}
take-over-from: {value: takeOverFrom, each: true, allowed: leases as namespace/name, pattern: '^[^/]*/[^/]*$'}
load-balancer-class:
  value: loadBalancerClass
  allowed: a name such as example.com/edge
  pattern: '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-zA-Z0-9]([-\w.]{0,61}[a-zA-Z0-9])?$'
cluster-cidr: &cidrs
  {value: clusterCIDR, each: true, allowed: CIDRs such as 10.244.0.0/16, pattern: '^{{ $p.cidr }}$'}
service-cluster-ip-range: {<<: *cidrs, value: serviceClusterIPRange}
backend-drain-period: &duration {value: drain.period, allowed: 'a duration such as 90s, or 0', pattern: '^(0|{{ $p.duration }})$'}
drain-delay: {<<: *duration, value: drain.delay}
hold-evictions-timeout:
  {value: drain.holdTimeout, allowed: 'a duration above 0, such as 5m', pattern: '^{{ $p.duration }}$', forbidden: '^[^1-9]*$'}
disable-drain-on:
  value: drain.disableOn
  each: true
  allowed: cordon, deletion, autoscaler, exclusion, pods, join, all or none
  pattern: '(?i)^(cordon|deletion|autoscaler|exclusion|pods|join|all|none)$'
route-reconciliation-period:
  {value: the routes' period, allowed: 'a duration above 0, such as 30s', pattern: '^{{ $p.duration }}$', forbidden: '^[^1-9]*$'}
{{- end }}
