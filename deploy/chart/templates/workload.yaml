{{- $s := include "ccm.settings" . | fromJson }}
apiVersion: apps/v1
kind: {{ $s.kind }}
metadata: {{- include "ccm.metadata" $s | nindent 2 }}
spec:
  {{- if eq $s.kind "Deployment" }}
  replicas: {{ include "ccm.text" .Values.replicas | default 2 }}
  {{- /* With no surge, a new pod never waits for a host port that an old one holds. */}}
  strategy: {{- .Values.updateStrategy | default (dict "rollingUpdate" (dict "maxSurge" 0 "maxUnavailable" 1)) | toYaml | nindent 4 }}
  {{- else if .Values.updateStrategy }}
  updateStrategy: {{- toYaml .Values.updateStrategy | nindent 4 }}
  {{- end }}
  selector:
    matchLabels:
      app: {{ quote $s.name }}
  template:
    metadata:
      labels: {{- merge (dict "app" $s.name) (include "ccm.strings" .Values.podLabels | fromJson) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- include "ccm.strings" . | fromJson | toYaml | nindent 8 }}
      {{- end }}
    spec: {{- include "ccm.pod" (list . $s) | nindent 6 }}
