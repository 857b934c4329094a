apiVersion: v1
kind: Secret
metadata: {name: ccm-linode, namespace: kube-system}
stringData: {apiToken: {{ quote .Values.apiToken }}, region: {{ quote .Values.region }}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: ccm-linode, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ccm-linode-clusterrole}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [endpoints, events, nodes, nodes/status, persistentvolumes, services/status], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [endpoints, events], verbs: [create]}
  - {apiGroups: [""], resources: [events, nodes, nodes/status, services/status], verbs: [patch]}
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ccm-linode-clusterrolebinding}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ccm-linode-clusterrole}
subjects: [{kind: ServiceAccount, name: ccm-linode, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: ccm-linode, namespace: kube-system}
spec:
  selector: {matchLabels: {app: ccm-linode}}
  template:
    metadata: {labels: {app: ccm-linode}}
    spec:
      serviceAccountName: ccm-linode
      hostNetwork: true
      volumes: [{name: k8s, hostPath: {path: /etc/kubernetes}}]
      containers:
        - name: ccm-linode
          image: former
          args: [--v=3, --secure-port=10253, --webhook-secure-port=0, --leader-elect-resource-lock=leases]
          volumeMounts: [{name: k8s, mountPath: /etc/kubernetes}]
          env:
            - {name: LINODE_API_TOKEN, valueFrom: {secretKeyRef: {name: ccm-linode, key: apiToken}}}
            - {name: LINODE_REGION, valueFrom: {secretKeyRef: {name: ccm-linode, key: region}}}
