{{/* ccm.files gives the container its variables, volumes and mounts, as JSON. */}}
{{- define "ccm.files" -}}
{{- $v := index . 0 }}
{{- $s := index . 1 }}
{{- $ref := $v.secretRef }}
{{- $volumes := $v.volumes | default list }}
{{- $mounts := $v.volumeMounts | default list }}
{{- $named := list }}
{{- range $v.env }}{{ $named = append $named .name }}{{ end }}
{{- $mounted := dict }}
{{- range $mounts }}{{ $_ := set $mounted (clean .mountPath) .name }}{{ end }}

{{- $env := list (dict "name" "LINODE_REGION" "valueFrom" (dict "secretKeyRef" (dict "name" $s.secret "key" $ref.regionRef))) }}
{{- /* A file would win over a token that the user supplies. */}}
{{- $supplied := or (has "LINODE_API_TOKEN" $named) (has "LINODE_API_TOKEN_FILE" $named) (hasKey $mounted (dir $ref.mountPath)) (hasKey $mounted $ref.mountPath) }}
{{- if eq (include "ccm.text" $ref.mountSecret | default (toString (not $supplied))) "true" }}
  {{- $env = append $env (dict "name" "LINODE_API_TOKEN_FILE" "value" $ref.mountPath) }}
  {{- /* The whole directory, since the kubelet never updates a subPath. */}}
  {{- $mounts = append $mounts (dict "name" "linode-api-token" "mountPath" (dir $ref.mountPath) "readOnly" true) }}
  {{- $volumes = append $volumes (dict "name" "linode-api-token" "secret"
        (dict "secretName" $s.secret "items" (list (dict "key" $ref.apiTokenRef "path" (base $ref.mountPath))))) }}
{{- else }}
  {{- $env = append $env (dict "name" "LINODE_API_TOKEN" "valueFrom" (dict "secretKeyRef" (dict "name" $s.secret "key" $ref.apiTokenRef))) }}
{{- end }}
{{- range $name, $value := dict "KUBERNETES_SERVICE_HOST" $v.k8sServiceHost "KUBERNETES_SERVICE_PORT" $v.k8sServicePort }}
  {{- with include "ccm.text" $value }}{{ $env = append $env (dict "name" $name "value" .) }}{{ end }}
{{- end }}
{{- if include "ccm.holdsEvictions" $s }}
  {{- $env = append $env (dict "name" "POD_IP" "valueFrom" (dict "fieldRef" (dict "fieldPath" "status.podIP"))) }}
{{- end }}
{{- /* Near a memory limit, Go collects garbage earlier. */}}
{{- if (($v.resources).limits).memory }}
  {{- $env = append $env (dict "name" "GOMEMLIMIT" "valueFrom" (dict "resourceFieldRef" (dict "resource" "limits.memory" "divisor" "1"))) }}
{{- end }}

{{- /* The last mention of a variable wins, as in the kubelet. Server-side apply refuses a repeated name. */}}
{{- $distinct := list }}
{{- $seen := dict }}
{{- range concat $env ($v.env | default list) | reverse }}
  {{- $variable := deepCopy . }}
  {{- if and (hasKey . "value") (not (kindIs "string" .value)) }}{{ $_ := set $variable "value" (include "ccm.text" .value) }}{{ end }}
  {{- if not (hasKey $seen .name) }}{{ $distinct = prepend $distinct $variable }}{{ end }}
  {{- $_ := set $seen .name true }}
{{- end }}

{{- $k8s := $v.k8sVolume | default list }}
{{- $wanted := and (contains "/etc/kubernetes/" (toJson (list $s.args $distinct))) (not (contains "\"/etc/kubernetes" (toJson $mounted))) }}
{{- $declared := false }}
{{- range $volumes }}{{ if eq .name "k8s" }}{{ $declared = true }}{{ end }}{{ end }}
{{- if and (not $k8s) (not $declared) (or $wanted (has "k8s" (values $mounted))) }}
  {{- $k8s = list (dict "name" "k8s" "hostPath" (dict "path" "/etc/kubernetes")) }}
{{- end }}
{{- if and $k8s (not (hasKey $mounted "/etc/kubernetes")) }}
  {{- $mounts = append $mounts (dict "name" "k8s" "mountPath" "/etc/kubernetes" "readOnly" true) }}
{{- end }}
{{- toJson (dict "env" $distinct "mounts" $mounts "volumes" (concat $volumes $k8s) "readsHost" (and $wanted (contains "\"hostPath\"" (toJson $k8s)))) }}
{{- end }}
