{{- /* This makes no object. It stops Helm at a value with which the pod would not start. */}}
{{- $s := include "ccm.settings" . | fromJson }}
{{- $variables := dict "LINODE_REGION" (ternary "" (include "ccm.text" .Values.region) (not .Values.apiToken)) }}
{{- range .Values.env }}{{ $_ := set $variables .name (include "ccm.text" .value) }}{{ end }}
{{- $faults := include "ccm.faults" (dict "table" (.Files.Get "defaults.yaml" | fromYaml) "args" $s.args "variables" $variables) }}
{{- if regexMatch "[^!-~]" (include "ccm.text" .Values.apiToken | trimPrefix "\ufeff") }}
  {{- $faults = print $faults "apiToken has a space or a character outside ASCII in it: give the token alone\n" }}
{{- end }}
{{- include "ccm.stop" $faults }}
