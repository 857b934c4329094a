{{- $s := include "ccm.settings" . | fromJson }}
{{- if .Values.apiToken }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote $s.secret }}
  namespace: {{ quote $s.namespace }}
type: Opaque
data:
  {{ quote .Values.secretRef.apiTokenRef }}: {{ include "ccm.text" .Values.apiToken | b64enc | quote }}
  {{ quote .Values.secretRef.regionRef }}: {{ include "ccm.text" .Values.region | b64enc | quote }}
{{- end }}
