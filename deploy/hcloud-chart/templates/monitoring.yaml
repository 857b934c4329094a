{{- $s := include "hcloud.settings" . | fromJson }}
{{- $monitor := (.Values.monitoring).podMonitor }}
{{- if and (.Values.monitoring).enabled ($monitor).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ quote $s.name }}
  namespace: {{ quote $s.namespace }}
  labels: {{ include "ccm.strings" $monitor.labels }}
  annotations: {{ include "ccm.strings" $monitor.annotations }}
spec: {{- set (tpl (toYaml ($monitor.spec | default dict)) . | fromYaml) "selector" (dict "matchLabels" $s.selector) | toYaml | nindent 2 }}
{{- end }}
