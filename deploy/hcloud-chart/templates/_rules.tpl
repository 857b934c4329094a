{{/*
hcloud.faults checks the arguments, and the variables by name, that the pod would get.
The table is variables.yaml, which is generated from the code.
*/}}
{{- define "hcloud.faults" -}}
{{- $rules := .table.variables }}
{{- $prefix := .table.defaultsPrefix }}
{{- include "ccm.flagFaults" (list .args (include "ccm.sharedFlagRules" . | fromYaml)) }}
{{- $set := dict }}
{{- range $name, $written := .variables }}
  {{- $text := include "ccm.seen" $written | trim }}
  {{- $rule := get $rules $name }}
  {{- if and (not $rule) (hasPrefix $prefix (upper $name)) }}
    {{- /* The binary would start, and serve every Service without the default. */}}
    {{- $known := list }}
    {{- range keys $rules }}{{ if hasPrefix $prefix . }}{{ $known = append $known (trimPrefix $prefix .) }}{{ end }}{{ end }}
    {{- $hint := include "ccm.didYouMean" (list (upper $name | trimPrefix $prefix) $known) | replace "mean " (print "mean " $prefix) }}
    {{- printf "env.%s is not a known variable%s: use one from docs/reference/hetzner.md\n" $name $hint }}
  {{- else if and $rule $text (not (has $text ($rule.unset | default list))) }}
    {{- include "ccm.valueFaults" (list (print "env." $name) $rule $text) }}
    {{- $_ := set $set (trimPrefix $prefix $name) true }}
  {{- end }}
{{- end }}
{{- if and $set.LOCATION $set.NETWORK_ZONE }}
  {{- printf "env.%sLOCATION contradicts env.%[1]sNETWORK_ZONE: drop one\n" $prefix }}
{{- end }}
{{- end }}
