{{- define "ccm.pod" -}}
{{- $root := index . 0 }}
{{- $s := index . 1 }}
{{- $v := $root.Values }}
{{- $files := include "ccm.files" (list $v $s) | fromJson }}
{{- $port := get $s.flags "secure-port" | int }}

{{- $user := dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 }}
{{- $asked := merge (dict) ($v.containerSecurityContext | default dict) ($v.securityContext | default dict) }}
{{- /* Only root can read a kubeconfig in the host's /etc/kubernetes. */}}
{{- if ternary (eq (toString $asked.runAsUser) "0") (and $files.readsHost (not $asked.runAsNonRoot)) (hasKey $asked "runAsUser") }}
  {{- $user = dict "runAsUser" 0 }}
{{- end }}
{{- $confined := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}

{{- $pod := dict
      "serviceAccountName" (ternary "" $s.name (eq (include "ccm.text" $v.rbacEnabled) "false"))
      "hostNetwork" (eq (include "ccm.text" $v.enableHostNetwork | default (toString (not $s.scoped))) "true")
      "dnsPolicy" ($v.dnsPolicy | default "Default")
      "priorityClassName" (ternary (ternary "" "system-cluster-critical" $s.scoped) $v.priorityClassName (kindIs "invalid" $v.priorityClassName))
      "imagePullSecrets" $v.imagePullSecrets
      "nodeSelector" (include "ccm.strings" $v.nodeSelector | fromJson)
      "affinity" (include "ccm.affinity" (list $v $s) | fromJson)
      "tolerations" (include "ccm.tolerations" (list $v $s) | fromJsonArray)
      "topologySpreadConstraints" (include "ccm.spread" (list $v $s) | fromJsonArray)
      "securityContext" (include "ccm.overlay" (list (set $user "seccompProfile" (dict "type" "RuntimeDefault")) $v.securityContext) | fromJson)
      "volumes" $files.volumes }}
{{- $container := dict
      "name" "ccm-linode"
      "image" (printf "%s:%s" $v.image.repository (include "ccm.text" $v.image.tag | default $root.Chart.AppVersion))
      "imagePullPolicy" $v.image.pullPolicy
      "args" $s.args
      "env" $files.env
      "volumeMounts" $files.mounts
      "terminationMessagePolicy" "FallbackToLogsOnError"
      "resources" ($v.resources | default (dict "requests" (dict "cpu" "50m" "memory" "128Mi")))
      "securityContext" (include "ccm.overlay" (list $confined $v.containerSecurityContext) | fromJson)
      "livenessProbe" $v.livenessProbe
      "readinessProbe" $v.readinessProbe }}
{{- if $port }}
  {{- $_ := set $container "ports" (list (dict "name" "https" "containerPort" $port)) }}
  {{- $probes := dict
        "livenessProbe" (dict "initialDelaySeconds" 15 "timeoutSeconds" 15 "failureThreshold" 8)
        "readinessProbe" (dict "periodSeconds" 5 "timeoutSeconds" 5) }}
  {{- range $name, $path := dict "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
    {{- $own := get $container $name | default dict }}
    {{- if not (pick $own "httpGet" "tcpSocket" "exec" "grpc") }}
      {{- $get := dict "scheme" "HTTPS" "port" $port "path" $path }}
      {{- if has (get $s.flags "bind-address") (list "127.0.0.1" "::1") }}{{ $_ := set $get "host" (get $s.flags "bind-address") }}{{ end }}
      {{- $_ := set $container $name (include "ccm.overlay" (list (set (get $probes $name) "httpGet" $get) $own) | fromJson) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range $fields := list $container $pod }}
  {{- range $key, $value := $fields }}{{ if not $value }}{{ $_ := unset $fields $key }}{{ end }}{{ end }}
{{- end }}
{{- set $pod "containers" (list $container) | toYaml }}
{{- end }}

{{/* ccm.overlay lays a map over its defaults, key by key. Sprig's merge would ignore a false or a 0. */}}
{{- define "ccm.overlay" -}}
{{- $result := first . }}
{{- range $key, $value := last . }}{{ $_ := set $result $key $value }}{{ end }}
{{- toJson $result }}
{{- end }}
