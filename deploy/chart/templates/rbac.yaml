{{- /* The rules come from permissions.yaml, which is generated from the code, and follow the pod's final arguments. */}}
{{- $s := include "ccm.settings" . | fromJson }}
{{- if ne (include "ccm.text" .Values.rbacEnabled) "false" }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "ccm.metadata" $s | nindent 2 }}

{{- $cluster := ne (dig "clusterRole" "create" true (.Values.rbac | default dict) | toString) "false" }}
{{- $names := ternary (list "ccm-linode-clusterrole" "ccm-linode-clusterrolebinding") (list) $s.standard }}
{{- include "ccm.roles" (dict "files" .Files "settings" $s "cluster" $cluster "clusterNames" $names) }}
{{- end }}
