{{/* What every provider's chart needs in order to hold evictions. The others link to this file. */}}

{{- define "ccm.holdsEvictions" -}}
{{- if and (hasKey .flags "hold-evictions") (ne (get .flags "hold-evictions") "false") }}true{{ end }}
{{- end }}

{{/*
The leader fills the configuration in. It is made here so that it goes with the release.
The right to write it would be enough to read or block any request, so a policy confines it to evictions.
*/}}
{{- define "ccm.holdEvictions" }}
{{- if include "ccm.holdsEvictions" . }}
{{- if .scoped }}
  {{- fail "drain.holdEvictions contradicts watchNamespaces, since a webhook needs rights over the whole cluster: drop one" }}
{{- end }}
{{- with get .flags "drain-delay" }}
  {{- $timeout := get $.flags "hold-evictions-timeout" | default "5m" }}
  {{- if ge (include "ccm.seconds" . | int) (include "ccm.seconds" $timeout | int) }}
    {{- fail (printf "drain.holdTimeout (%s) must be longer than drain.delay (%s): lengthen it" $timeout .) }}
  {{- end }}
{{- end }}
{{- $name := get .flags "leader-elect-resource-name" | default "cloud-controller-manager" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ quote $name }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ print $name "-holds-only-evictions" | quote }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [validatingwebhookconfigurations]
        resourceNames: [{{ quote $name }}]
        operations: [CREATE, UPDATE]
  validations:
    - expression: >-
        object.?webhooks.orValue([]).all(webhook, webhook.failurePolicy == 'Ignore' &&
          webhook.?rules.orValue([]).all(rule, rule.resources == ['pods/eviction']))
      message: This webhook may see only evictions, and must let them through when it does not answer.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ print $name "-holds-only-evictions" | quote }}
spec:
  policyName: {{ print $name "-holds-only-evictions" | quote }}
  validationActions: [Deny]
{{- end }}
{{- end }}
