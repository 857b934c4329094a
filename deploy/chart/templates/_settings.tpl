{{/*
ccm.settings resolves the values once, as JSON. New keys are read with dig,
because `helm upgrade --reuse-values` from Linode's chart leaves them out.
*/}}
{{- define "ccm.settings" -}}
{{- $v := .Values.AsMap }}
{{- $extra := include "ccm.flags" ($v.extraArgs | default list) | fromJson }}
{{- $scoped := not (empty (include "ccm.csv" (list (include "ccm.csv" $v.watchNamespaces) (get $extra "watch-namespaces")))) }}
{{- $name := $v.name | default (ternary .Release.Name "ccm-linode" $scoped) }}
{{- $namespace := $v.namespace | default (ternary .Release.Namespace "kube-system" $scoped) }}
{{- $standard := and (not $scoped) (eq $name "ccm-linode") }}
{{- $election := $v.leaderElection | default dict }}
{{- $s := dict "scoped" $scoped "standard" $standard "name" $name "namespace" $namespace
      "kind" ($v.kind | default (ternary "Deployment" "DaemonSet" $scoped))
      "secret" (dig "name" "" ($v.secretRef | default dict) | default $name)
      "leaseName" ($election.leaseName | default (ternary "cloud-controller-manager" $name $standard))
      "leaseNamespace" ($election.leaseNamespace | default (ternary $namespace "kube-system" $scoped)) }}

{{- /* Each switch is "true", "false", or "" where it is left to its default. */}}
{{- $switches := dict }}
{{- range list "node" "nodeLifecycle" "service" "route" "nodeIPAM" "nodeFirewall" }}
  {{- $_ := set $switches . (include "ccm.text" (get (get ($v.controllers | default dict) . | default dict) "enabled")) }}
{{- end }}
{{- $_ := set $s "switches" $switches }}

{{- $args := concat (include "ccm.args" (list $v $s) | fromJsonArray) ($v.extraArgs | default list) }}
{{- $_ := set $s "args" $args }}
{{- $_ := set $s "flags" (include "ccm.flags" $args | fromJson) }}
{{- include "ccm.refuse" (list $v $s) }}
{{- toJson $s }}
{{- end }}

{{- define "ccm.metadata" -}}
name: {{ quote .name }}
namespace: {{ quote .namespace }}
labels: {{- merge (dict "app" .name) (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}
