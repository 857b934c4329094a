{{- /* The rules come from annotations.yaml, which is generated from the code. JSON is also a CEL literal. */}}
{{- $s := include "ccm.settings" . | fromJson }}
{{- $options := .Values.admissionPolicy | default dict }}
{{- if eq (include "ccm.text" $options.enabled) "true" }}
{{- $table := .Files.Get "annotations.yaml" | fromYaml }}
{{- $allowed := dict }}
{{- $patterns := dict }}
{{- $forbidden := dict }}
{{- $bounds := dict }}
{{- $existing := list }}
{{- range $key, $rule := $table.keys }}
  {{- $_ := set $allowed $key $rule.allowed }}
  {{- with $rule.pattern }}{{ $_ := set $patterns $key . }}{{ end }}
  {{- with $rule.forbidden }}{{ $_ := set $forbidden $key . }}{{ end }}
  {{- with $rule.bounds }}{{ $_ := set $bounds $key . }}{{ end }}
  {{- if $rule.existing }}{{ $existing = append $existing $key }}{{ end }}
{{- end }}
{{- $name := printf "%s.%s" $s.name $s.namespace }}
{{- include "ccm.binding" (dict "name" (print "annotations." $name) "app" $s.name "action" ($options.action | default "Warn")) }}
  # A policy that only helps with spelling must not block a write by failing.
  failurePolicy: Ignore
  {{- include "ccm.policyScope" $s | nindent 2 }}
    - name: not-being-deleted
      expression: "!has(object.metadata.deletionTimestamp)"
  {{- include "ccm.policyVariables" (dict "prefix" $table.prefix "hadThem" "oldObject != null") | nindent 2 }}
    - {name: allowed, expression: {{ toJson $allowed | quote }}}
    - {name: retired, expression: {{ toJson $table.retired | quote }}}
    - {name: patterns, expression: {{ toJson $patterns | quote }}}
    - {name: forbidden, expression: {{ toJson $forbidden | quote }}}
    - {name: bounds, expression: {{ toJson $bounds | quote }}}
    - name: unknown
      expression: >-
        variables.ours.filter(a, !(a.key in variables.allowed) && !a.key.matches('^port-[+-]?[0-9]+$'))
        .map(a, a.key + (a.key in variables.retired ? ' has no effect: ' + variables.retired[a.key] : ' is not a known key'))
    - name: misplaced
      expression: >-
        variables.changed.filter(a, !a.key.startsWith({{ toJson $table.prefix }}) &&
        a.key.matches('^service[.](beta[.])?kubernetes[.]io/linode-(load|node)-?balancer-') &&
        a.key.split('balancer-', 2)[1] in variables.allowed)
        .map(a, a.key + ' has the wrong prefix')
    - name: bad
      expression: >-
        variables.ours.filter(a,
        a.key in variables.patterns && !a.value.matches(variables.patterns[a.key]) ||
        a.key in variables.forbidden && a.value.matches(variables.forbidden[a.key]) ||
        a.key in variables.bounds && [double(a.value.find('-?[0-9]+'))].exists(n,
        n < double(variables.bounds[a.key][0]) || n > double(variables.bounds[a.key][1])))
        .map(a, a.key + ' has a bad value (allowed: ' + variables.allowed[a.key] + ')')
    - name: faults
      expression: variables.bad + variables.unknown + variables.misplaced
  validations:
    - expression: size(variables.faults) == 0
      message: Annotations under {{ $table.prefix }} are wrong. linode-ccm validate lists them
      messageExpression: >-
        'Annotations under {{ $table.prefix }}: ' + variables.faults.join('; ') +
        '. Fix: correct them; linode-ccm validate says more'

{{- $premium := include "ccm.csv" $options.premiumNamespaces | lower | splitList "," | compact }}
{{- $naming := include "ccm.csv" $options.existingResourceNamespaces | lower | splitList "," | compact }}
{{- $overriding := include "ccm.csv" $options.accessOverrideNamespaces | lower | splitList "," | compact }}
{{- if or $premium $naming $overriding }}
{{- include "ccm.binding" (dict "name" (print "limits." $name) "app" $s.name "action" "Deny") }}
  failurePolicy: Fail
  {{- include "ccm.policyScope" $s | nindent 2 }}
  {{- /* What a Service asked for before it was a LoadBalancer was never checked. */}}
  {{- $asked := dict "prefix" $table.prefix "hadThem" "oldObject != null && oldObject.spec.type == 'LoadBalancer'" }}
  {{- include "ccm.policyVariables" $asked | nindent 2 }}
    {{- include "ccm.accessVariables" $asked | nindent 4 }}
    - name: named
      expression: >-
        variables.ours.filter(a, a.key in {{ toJson $existing }} && !(a.key.endsWith('-id') && a.value == '0')).map(a, a.key)
  validations:
    {{- with $premium }}
    - expression: >-
        request.namespace in {{ toJson . }} ||
        variables.ours.all(a, a.key != 'nodebalancer-type' || a.value.matches('(?i)^common[,\\s]*$'))
      reason: Forbidden
      message: >-
        Services in this namespace may not set {{ $table.prefix }}nodebalancer-type to anything but common.
        Fix: remove it, or ask an administrator to add the namespace to admissionPolicy.premiumNamespaces
    {{- end }}
    {{- with $naming }}
    - expression: >-
        request.namespace in {{ toJson . }} || size(variables.named) == 0
      reason: Forbidden
      messageExpression: >-
        'Services in this namespace may not name an existing Linode resource, as this one does with ' + variables.named.join(', ') +
        '. Fix: remove that, or ask an administrator to add the namespace to admissionPolicy.existingResourceNamespaces'
    {{- end }}
    {{- with $overriding }}
    - expression: >-
        request.namespace in {{ toJson . }} || size(variables.widening) == 0
      reason: Forbidden
      message: Services in this namespace may not decide who can reach them. See admissionPolicy.accessOverrideNamespaces
      messageExpression: >-
        'Services in this namespace may not decide who can reach them, as this write does by ' + variables.widening.join(', ') +
        '. Fix: undo that, or remove all its source ranges and firewall annotations to get the default firewall, ' +
        'or ask an administrator to add the namespace to admissionPolicy.accessOverrideNamespaces'
    {{- end }}
{{- end }}
{{- end }}
