{{- if .Values.apiToken }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Values.secretRef.name | quote }}
  namespace: {{ .Values.namespace | quote }}
stringData:
  {{ .Values.secretRef.apiTokenRef | quote }}: {{ .Values.apiToken | quote }}
  {{ .Values.secretRef.regionRef | quote }}: {{ required "set region together with apiToken" .Values.region | quote }}
{{- end }}
