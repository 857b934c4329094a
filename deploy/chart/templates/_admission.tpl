{{/* ccm.binding prints a binding, and the start of its policy. */}}
{{- define "ccm.binding" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: {{ quote .name }}, labels: {app: {{ quote .app }}}}
spec:
  policyName: {{ quote .name }}
  validationActions: [{{ .action }}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ quote .name }}, labels: {app: {{ quote .app }}}}
spec:
{{- end }}

{{/* ccm.policyScope matches the Services that this installation serves, and no write that the controller makes. */}}
{{- define "ccm.policyScope" -}}
matchConstraints:
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE, UPDATE]}
matchConditions:
  - name: served
    expression: >-
      object.spec.type == 'LoadBalancer' &&
      object.spec.?loadBalancerClass.orValue('') == {{ get .flags "load-balancer-class" | trim | toJson }}
      {{- with get .flags "watch-namespaces" }} && request.namespace in {{ splitList "," . | toJson }}{{ end }}
      {{- with get .flags "exclude-namespaces" }} && !(request.namespace in {{ splitList "," . | toJson }}){{ end }}
  - name: edited
    expression: >-
      oldObject == null || oldObject.spec.type != object.spec.type ||
      oldObject.metadata.?annotations.orValue({}) != object.metadata.?annotations.orValue({}) ||
      oldObject.spec.?loadBalancerSourceRanges.orValue([]) != object.spec.?loadBalancerSourceRanges.orValue([])
{{- end }}

{{/* ccm.foldedKey puts the key k in lower case as the controller does, which turns two letters outside ASCII into k and i. */}}
{{- define "ccm.foldedKey" -}}
k.replace('\u212a', 'k').replace('\u0130', 'i').lowerAscii()
{{- end }}

{{/* ccm.policyVariables defines ours: each annotation under the prefix that this write adds or changes. */}}
{{- define "ccm.policyVariables" -}}
variables:
  - name: after
    expression: object.metadata.?annotations.orValue({})
  - name: before
    expression: >-
      {{ .hadThem }} ? oldObject.metadata.?annotations.orValue({}) : {}
  - name: changed
    expression: >-
      variables.after.filter(k, !(k in variables.before && variables.before[k] == variables.after[k]))
      .map(k, {'key': {{ include "ccm.foldedKey" . }}, 'value': variables.after[k].trim()})
      .filter(a, a.value != '')
  - name: ours
    expression: >-
      variables.changed.filter(a, a.key.startsWith({{ toJson .prefix }}))
      .map(a, {'key': a.key.substring({{ len .prefix }}), 'value': a.value.replace('\u0130', 'i')})
{{- end }}

{{/*
ccm.accessVariables follows ccm.policyVariables, and defines widening: each part of this write that could let more clients in.
A Service's own guards replace the default firewall, and a client must pass them all. So removing only some of them widens
access, while removing them all brings the default back.
*/}}
{{- define "ccm.accessVariables" -}}
{{- $guards := list (print .prefix "firewall-id") (print .prefix "firewall-acl") "service.beta.kubernetes.io/load-balancer-source-ranges" | toJson -}}
- name: guardsAfter
  expression: >-
    variables.after.filter(k, {{ include "ccm.foldedKey" . }} in {{ $guards }} && variables.after[k].trim() != '')
- name: guardsBefore
  expression: >-
    variables.before.filter(k, {{ include "ccm.foldedKey" . }} in {{ $guards }} && variables.before[k].trim() != '')
- name: rangesAfter
  expression: object.spec.?loadBalancerSourceRanges.orValue([])
- name: rangesBefore
  expression: >-
    {{ .hadThem }} ? oldObject.spec.?loadBalancerSourceRanges.orValue([]) : []
- name: added
  expression: >-
    variables.changed.filter(a, a.key in {{ $guards }} || a.key == 'mooring-ccm.github.io/public-ports' ||
    a.key == {{ print .prefix "enforce-source-ranges" | toJson }} && !a.value.matches('(?i)^(true|t|yes|y|on|1)[,\\s]*$'))
    .map(a, 'setting ' + a.key) +
    (size(variables.rangesAfter) > 0 && variables.rangesAfter != variables.rangesBefore ? ['setting spec.loadBalancerSourceRanges'] : [])
- name: removed
  expression: >-
    variables.guardsBefore.filter(k, !(k in variables.guardsAfter)).map(k, 'removing only ' + k) +
    (size(variables.rangesAfter) == 0 && size(variables.rangesBefore) > 0 ? ['removing only spec.loadBalancerSourceRanges'] : [])
- name: widening
  expression: >-
    variables.added + (size(variables.guardsAfter) + size(variables.rangesAfter) > 0 ? variables.removed : [])
{{- end }}
