{{/*
ccm.defaultFaults checks each KEY=VALUE of --service-default as the binary does at its start.
The table is defaults.yaml, which is generated from the code.
*/}}
{{- define "ccm.defaultFaults" -}}
{{- $table := first . }}
{{- $given := dict }}
{{- if gt (len (last .)) (int $table.most) }}{{ printf "serviceDefaults has more than %v entries: drop some\n" $table.most }}{{ end }}
{{- range last . }}
  {{- $parts := regexSplit "=" . 2 }}
  {{- $key := first $parts | trim | lower | trimPrefix $table.prefix }}
  {{- $text := last $parts | trim }}
  {{- if and $text (eq (len $parts) 1) }}
    {{- printf "--service-default has %q: write it as KEY=VALUE\n" . }}
  {{- else if and $text (hasKey $given $key) (ne (get $given $key) $text) }}
    {{- printf "serviceDefaults.%s is set twice: drop one\n" $key }}
  {{- else if $text }}
    {{- $_ := set $given $key $text }}
  {{- end }}
{{- end }}

{{- /* What a port gets, by the names that port-<N> uses. */}}
{{- $everyPort := dict }}
{{- range $field, $rule := $table.fields }}
  {{- $_ := set $everyPort $field (get $given (get $rule "key") | default (get $rule "standard")) }}
{{- end }}
{{- include "ccm.portSettingFaults" (list "serviceDefaults" $everyPort) }}

{{- range $key, $text := $given }}
  {{- $name := print "serviceDefaults." $key }}
  {{- $rule := get $table.keys $key }}
  {{- if regexMatch "^port-[+-]?[0-9]+$" $key }}
    {{- include "ccm.portFaults" (list $name $text $table.fields $everyPort) }}
  {{- else if hasKey $table.retired $key }}
    {{- printf "%s has no effect: %s\n" $name (get $table.retired $key) }}
  {{- else if not $rule }}
    {{- $hint := include "ccm.didYouMean" (list $key (keys $table.keys)) }}
    {{- printf "%s is not a known key%s: use one from docs/reference/annotations.md\n" $name $hint }}
  {{- else if $rule.exclusive }}
    {{- printf "%s names what only one Service can have, so it cannot be a default: put it on that Service\n" $name }}
  {{- else if eq $key "firewall-acl" }}
    {{- include "ccm.aclFaults" (list $name $rule $text) }}
  {{- else }}
    {{- include "ccm.valueFaults" (list $name $rule $text) }}
  {{- end }}
{{- end }}
{{- include "ccm.networkFaults" $given }}
{{- end }}

{{/* ccm.networkFaults checks that the defaults for the firewall and the frontend fit together. */}}
{{- define "ccm.networkFaults" -}}
{{- $set := dict }}
{{- range $key, $text := . }}
  {{- /* An ID of 0 is an absent one. */}}
  {{- if not (and (hasSuffix "-id" $key) (regexMatch "^[+-]?0+[,\\s]*$" $text)) }}{{ $_ := set $set $key true }}{{ end }}
{{- end }}
{{- if and (get $set "firewall-id") (get $set "firewall-acl") }}
  {{- print "serviceDefaults.firewall-acl has no effect beside firewall-id: drop one\n" }}
{{- end }}
{{- $placed := or (get $set "frontend-subnet-id") (and (get $set "frontend-vpc-name") (get $set "frontend-subnet-name")) }}
{{- range $key, $_ := $set }}
  {{- if and (hasPrefix "frontend-" $key) (not $placed) }}
    {{- printf "serviceDefaults.%s needs frontend-subnet-id, or frontend-vpc-name with frontend-subnet-name\n" $key }}
  {{- end }}
{{- end }}
{{- end }}

{{/* ccm.portFaults checks one port-<N>, and what it makes of the settings of every port. */}}
{{- define "ccm.portFaults" -}}
{{- $name := index . 0 }}
{{- $rules := index . 2 }}
{{- $port := deepCopy (index . 3) }}
{{- $read := include "ccm.object" (index . 1) | fromJson }}
{{- if not (hasKey $read "fields") }}{{ printf "%s is not a map of one port's fields, such as {protocol: http}\n" $name }}{{ end }}
{{- range $field, $value := $read.fields }}
  {{- $text := include "ccm.text" $value }}
  {{- if not (hasKey $rules $field) }}
    {{- $hint := include "ccm.didYouMean" (list $field (keys $rules)) }}
    {{- printf "%s has the unknown field %q%s: use one from docs/reference/annotations.md\n" $name $field $hint }}
  {{- else if or (kindIs "map" $value) (kindIs "slice" $value) }}
    {{- printf "%s.%s has a list or a map (allowed: %s)\n" $name $field (get $rules $field).allowed }}
  {{- else if $text }}
    {{- include "ccm.valueFaults" (list (print $name "." $field) (get $rules $field) $text) }}
    {{- $_ := set $port $field $text }}
  {{- end }}
{{- end }}
{{- include "ccm.portSettingFaults" (list $name $port) }}
{{- end }}

{{/* ccm.portSettingFaults checks that one port's settings fit together. */}}
{{- define "ccm.portSettingFaults" -}}
{{- $name := first . }}
{{- $port := last . }}
{{- $interval := get $port "check-interval" | regexFind "[0-9]+" | atoi }}
{{- $timeout := get $port "check-timeout" | regexFind "[0-9]+" | atoi }}
{{- if and $interval (ge $timeout $interval) }}
  {{- printf "%s has a check-timeout of %d, which must be below its check-interval of %d\n" $name $timeout $interval }}
{{- end }}
{{- if and (regexMatch "(?i)^http_body" (get $port "check-type")) (not (get $port "check-body")) }}
  {{- printf "%s has the check-type http_body, which needs check-body\n" $name }}
{{- end }}
{{- if and (regexMatch "(?i)^https" $port.protocol) (not (get $port "tls-secret-name")) }}
  {{- printf "%s has the protocol https, which needs a Secret: set it in one port, as in port-443: {protocol: https, tls-secret-name: NAME}\n" $name }}
{{- end }}
{{- end }}

{{/* ccm.aclFaults checks firewall-acl. */}}
{{- define "ccm.aclFaults" -}}
{{- $name := index . 0 }}
{{- $lists := dict }}
{{- range $field, $value := (include "ccm.object" (index . 2) | fromJson).fields }}
  {{- if not (kindIs "invalid" $value) }}{{ $_ := set $lists $field $value }}{{ end }}
{{- end }}
{{- $families := include "ccm.object" (values $lists | first | toJson) | fromJson }}
{{- $oneList := has (keys $lists | join ",") (list "allowlist" "denylist") }}
{{- if or (not $oneList) (not (hasKey $families "fields")) (omit $families.fields "ipv4" "ipv6") }}
  {{- printf "%s has %q (allowed: %s)\n" $name (index . 2 | abbrev 80) (index . 1).allowed }}
{{- else }}
  {{- $rule := dict "each" true "allowed" "IP addresses and CIDRs"
        "pattern" (printf "^%s$" (include "ccm.patterns" . | fromJson).range) }}
  {{- /* Host bits under a mask that is shorter than any network's, as in 192.0.2.5/2, show a lost digit. */}}
  {{- $_ := set $rule "forbidden" "^[0-9]+[.][.0]*[1-9][0-9.]*/[0-7]$|:[:0]*[1-9a-fA-F].*/(1[0-5]|[0-9])$" }}
  {{- range $families.fields }}{{ include "ccm.valueFaults" (list $name $rule (include "ccm.csv" .)) }}{{ end }}
{{- end }}
{{- end }}

{{/* ccm.object reads a JSON object as the binary does. It gives {"fields": ...} with the names in lower case, or else {}. */}}
{{- define "ccm.object" -}}
{{- $values := (printf "list: [%s\n]" (replace "\\/" "/" .) | fromYaml).list | default list }}
{{- $read := dict }}
{{- if and (eq (len $values) 1) (kindIs "map" (first $values)) }}
  {{- $_ := set $read "fields" dict }}
  {{- range $field, $value := first $values }}{{ $_ := set $read.fields (trim $field | lower) $value }}{{ end }}
{{- end }}
{{- toJson $read }}
{{- end }}
