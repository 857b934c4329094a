{{- $s := include "hcloud.settings" . | fromJson }}
apiVersion: apps/v1
kind: {{ $s.kind }}
metadata:
  name: {{ quote $s.name }}
  namespace: {{ quote $s.namespace }}
spec:
  {{- if eq $s.kind "Deployment" }}
  replicas: {{ int .Values.replicaCount }}
  {{- /* A lone pod of Hetzner's controller holds no lease, so it must stop before this one starts. */}}
  strategy: {{- .Values.strategy | default (dict "rollingUpdate" (dict "maxSurge" 0 "maxUnavailable" 1)) | toYaml | nindent 4 }}
  {{- end }}
  revisionHistoryLimit: 2
  selector:
    matchLabels: {{- toYaml $s.selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) $s.selector (include "ccm.strings" .Values.podLabels | fromJson) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- include "ccm.strings" . | fromJson | toYaml | nindent 8 }}
      {{- end }}
    spec: {{- include "hcloud.pod" (list . $s) | nindent 6 }}
