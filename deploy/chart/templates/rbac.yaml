{{- $on := .Values.controllers }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ccm-linode
  namespace: {{ .Values.namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ccm-linode-clusterrole
rules:
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- if $on.node.enabled }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, update, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- end }}
  {{- if $on.nodeLifecycle.enabled }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch, delete]}
  {{- end }}
  {{- if $on.service.enabled }}
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services/status], verbs: [patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  - {apiGroups: [networking.k8s.io], resources: [servicecidrs], verbs: [list]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ccm-linode-clusterrolebinding
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ccm-linode-clusterrole}
subjects:
  - {kind: ServiceAccount, name: ccm-linode, namespace: {{ .Values.namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ccm-linode-leader-election
  namespace: kube-system
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cloud-controller-manager], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ccm-linode-leader-election
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ccm-linode-leader-election}
subjects:
  - {kind: ServiceAccount, name: ccm-linode, namespace: {{ .Values.namespace | quote }}}
