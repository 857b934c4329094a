{{- /* The rules come from permissions.yaml, which is generated from the code, and follow the pod's final arguments and variables. */}}
{{- $s := include "hcloud.settings" . | fromJson }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $s.name }}
  namespace: {{ quote $s.namespace }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations: {{- include "ccm.strings" . | fromJson | toYaml | nindent 4 }}
  {{- end }}
{{- if (.Values.rbac).create }}
{{- /* These are the names in Hetzner's chart. */}}
{{- $names := ternary (list) (list (print "system:" $s.name) (print "system:" $s.name ":restricted")) $s.scoped }}
{{- include "ccm.roles" (dict "files" .Files "settings" $s "variables" $s.off "cluster" true "clusterNames" $names) }}
{{- end }}
