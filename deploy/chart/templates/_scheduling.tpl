{{/* ccm.affinity drops the default of values.yaml from a namespace-scoped installation, which is an ordinary workload. */}}
{{- define "ccm.affinity" -}}
{{- $affinity := (first .).affinity | default dict }}
{{- $terms := list }}
{{- range list "control-plane" "controlplane" "master" }}
  {{- $terms = append $terms (dict "matchExpressions" (list (dict "key" (print "node-role.kubernetes.io/" .) "operator" "Exists"))) }}
{{- end }}
{{- $required := dig "requiredDuringSchedulingIgnoredDuringExecution" "nodeSelectorTerms" list ($affinity.nodeAffinity | default dict) }}
{{- if and (last .).scoped (eq (toJson $required) (toJson $terms)) }}
  {{- $affinity = deepCopy $affinity }}
  {{- if not (unset $affinity.nodeAffinity "requiredDuringSchedulingIgnoredDuringExecution") }}{{ $_ := unset $affinity "nodeAffinity" }}{{ end }}
{{- end }}
{{- toJson $affinity }}
{{- end }}

{{/* ccm.spread is a preference by default, so that a cluster with one fitting Node still runs the pods. */}}
{{- define "ccm.spread" -}}
{{- $s := last . }}
{{- $constraints := list }}
{{- if eq $s.kind "Deployment" }}
  {{- range (first .).topologySpreadConstraints | default (list (dict "topologyKey" "kubernetes.io/hostname")) }}
    {{- $defaults := dict "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" (dict "matchLabels" (dict "app" $s.name)) }}
    {{- $constraints = append $constraints (include "ccm.overlay" (list $defaults .) | fromJson) }}
  {{- end }}
{{- end }}
{{- toJson $constraints }}
{{- end }}
