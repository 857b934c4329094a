apiVersion: v1
kind: ServiceAccount
metadata: {name: hcloud-cloud-controller-manager, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "system:hcloud-cloud-controller-manager"}
rules: [{apiGroups: [""], resources: [serviceaccounts], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "system:hcloud-cloud-controller-manager:restricted"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:hcloud-cloud-controller-manager"}
subjects: [{kind: ServiceAccount, name: hcloud-cloud-controller-manager, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hcloud-cloud-controller-manager, namespace: kube-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: hcloud-cloud-controller-manager, app.kubernetes.io/instance: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hcloud-cloud-controller-manager, app.kubernetes.io/instance: {{ .Release.Name }}}
    spec:
      serviceAccountName: hcloud-cloud-controller-manager
      containers:
        - name: hcloud-cloud-controller-manager
          image: docker.io/hetznercloud/hcloud-cloud-controller-manager:v1.35.0
          args: [--cloud-provider=hcloud, --allow-untagged-cloud, --webhook-secure-port=0, --leader-elect=false]
          env:
            - {name: HCLOUD_TOKEN, valueFrom: {secretKeyRef: {name: hcloud, key: token}}}
            - {name: HCLOUD_LOAD_BALANCERS_LOCATION, value: {{ .Values.env.HCLOUD_LOAD_BALANCERS_LOCATION.value }}}
