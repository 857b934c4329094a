{{/* What every provider's chart uses. The others link to this file. */}}

{{/* ccm.text prints a scalar. Helm reads numbers as floats, which would print as 1.234567e+06. */}}
{{- define "ccm.text" -}}
{{- if kindIs "string" . }}{{ trim . }}{{ else if not (kindIs "invalid" .) }}{{ toJson . }}{{ end }}
{{- end }}

{{/* ccm.csv joins a list, or tidies a comma-separated string. */}}
{{- define "ccm.csv" -}}
{{- $entries := list }}
{{- range ternary . (list .) (kindIs "slice" .) }}
  {{- range splitList "," (include "ccm.text" .) }}{{ $entries = append $entries (trim .) }}{{ end }}
{{- end }}
{{- $entries | compact | uniq | join "," }}
{{- end }}

{{/* ccm.flags reads arguments as the binary does, into a map from flag to value. */}}
{{- define "ccm.flags" -}}
{{- $flags := dict }}
{{- $args := . }}
{{- range $i, $arg := $args }}
  {{- if hasPrefix "--" $arg }}
    {{- $parts := regexSplit "=" (trimPrefix "--" $arg) 2 }}
    {{- $flag := first $parts | replace "_" "-" }}
    {{- $next := slice $args (add1 $i) | first | default "-" }}
    {{- $value := last $parts }}
    {{- if eq (len $parts) 1 }}{{ $value = ternary "true" $next (hasPrefix "-" $next) }}{{ end }}
    {{- if or (hasSuffix "-namespaces" $flag) (hasSuffix "-paths" $flag) (eq $flag "controllers") }}
      {{- $value = include "ccm.csv" (list (get $flags $flag) (lower $value | replace "\"" "")) }}
    {{- end }}
    {{- $_ := set $flags $flag (ternary "false" $value (has $value (list "False" "FALSE"))) }}
  {{- end }}
{{- end }}
{{- toJson $flags }}
{{- end }}

{{/* ccm.strings makes every value of a map text, as labels and annotations must be. */}}
{{- define "ccm.strings" -}}
{{- $result := dict }}
{{- range $key, $value := . }}{{ $_ := set $result $key (ternary $value (include "ccm.text" $value) (kindIs "string" $value)) }}{{ end }}
{{- toJson $result }}
{{- end }}

{{/* ccm.tolerations keeps those without which a new cluster would never get its first Node initialised. */}}
{{- define "ccm.tolerations" -}}
{{- $s := last . }}
{{- $tolerations := list }}
{{- if not $s.scoped }}
  {{- $keys := list "node.cloudprovider.kubernetes.io/uninitialized" "node.kubernetes.io/not-ready" "node.kubernetes.io/network-unavailable"
        "node.cilium.io/agent-not-ready" "CriticalAddonsOnly" "node-role.kubernetes.io/control-plane"
        "node-role.kubernetes.io/controlplane" "node-role.kubernetes.io/etcd" "node-role.kubernetes.io/master" }}
  {{- /* A Deployment's pod must leave a Node that has died. */}}
  {{- if eq $s.kind "DaemonSet" }}{{ $keys = append $keys "node.kubernetes.io/unreachable" }}{{ end }}
  {{- range $keys }}{{ $tolerations = append $tolerations (dict "key" . "operator" "Exists") }}{{ end }}
{{- end }}
{{- concat $tolerations ((first .).tolerations | default list) | uniq | toJson }}
{{- end }}

{{/*
ccm.roles prints the roles and bindings that the chart's permissions.yaml asks for, given the flags in its settings and any
"variables", each as NAME=value. It leaves out the ClusterRole unless "cluster". "clusterNames" may name that and its binding.
*/}}
{{- define "ccm.roles" }}
{{- $s := .settings }}
{{- $given := .variables | default list }}
{{- range $flag, $value := $s.flags }}
  {{- if $value }}{{ $given = append $given (ternary (print $flag "=false") $flag (eq $value "false")) }}{{ end }}
{{- end }}
{{- if eq (get $s.flags "secure-port") "0" }}{{ $given = append $given "secure-port=0" }}{{ end }}
{{- if has "/metrics" (get $s.flags "authorization-always-allow-paths" | splitList ",") }}
  {{- $given = append $given "authorization-always-allow-paths=/metrics" }}
{{- end }}

{{- $declared := .files.Get "permissions.yaml" | fromYaml }}
{{- $listed := get $s.flags "controllers" | default "*" | splitList "," }}

{{- /* By namespace, where "" is the whole cluster. */}}
{{- $rules := dict }}
{{- range $p := $declared.permissions }}
  {{- $needed := or (not $p.with) (has $p.with $given) }}
  {{- with get $declared.controllers $p.by }}
    {{- if not (or $p.with (has "*" $listed)) }}{{ $needed = false }}{{ end }}
    {{- range . }}{{ if has . $listed }}{{ $needed = true }}{{ else if has (print "-" .) $listed }}{{ $needed = false }}{{ end }}{{ end }}
  {{- end }}
  {{- if and $p.onlyWith (not (has $p.onlyWith $given)) }}{{ $needed = false }}{{ end }}
  {{- range $p.unless }}{{ if has . $given }}{{ $needed = false }}{{ end }}{{ end }}
  {{- $namespaces := $p.namespaces | default (list "") }}
  {{- range $p.namespacesFrom }}{{ with get $s.flags . }}{{ $namespaces = splitList "," . }}{{ end }}{{ end }}
  {{- $named := "" }}
  {{- with $p.name }}{{ $named = printf " resourceNames: [%q]," . }}{{ end }}
  {{- with $p.nameFrom }}{{ $named = printf " resourceNames: [%q]," (get $s.flags .) }}{{ end }}
  {{- $rule := printf "\n  # For %s, to %s.%s\n  - {apiGroups: [%q], resources: [%q],%s verbs: [%s]}"
        $p.by $p.reason (ternary " Optional." "" (not (empty $p.optional))) $p.group $p.resource $named (join ", " $p.verbs) }}
  {{- range ternary $namespaces (list) $needed }}{{ $_ := set $rules . (print (get $rules .) $rule) }}{{ end }}
{{- end }}
{{- if not .cluster }}{{ $_ := unset $rules "" }}{{ end }}

{{- range $namespace, $text := $rules }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- /* The name holds the namespace, so that no two installations share a role. */}}
{{- $role := printf "%s:%s" $s.namespace $s.name }}
{{- $binding := $role }}
{{- if and $.clusterNames (not $namespace) }}{{ $role = first $.clusterNames }}{{ $binding = last $.clusterNames }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ quote $role }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
rules: {{- $text }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ quote $binding }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $s.name }}, namespace: {{ quote $s.namespace }}}
{{- end }}
{{- end }}
