{{- /* This makes no object. It stops Helm at a value with which the pod would not start. */}}
{{- $s := include "hcloud.settings" . | fromJson }}
{{- $variables := dict }}
{{- range $name, $variable := $s.env }}{{ $_ := set $variables $name (get $variable "value") }}{{ end }}
{{- $table := .Files.Get "variables.yaml" | fromYaml }}
{{- include "ccm.stop" (include "hcloud.faults" (dict "table" $table "args" $s.args "variables" $variables)) }}
