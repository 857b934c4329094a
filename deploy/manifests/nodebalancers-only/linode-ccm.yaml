# Rendered from deploy/chart by make generate.
# Values: controllers: {node: {enabled: false}, nodeLifecycle: {enabled: false}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "ccm-linode"
  namespace: "kube-system"
  labels:
    app: ccm-linode
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "ccm-linode-clusterrole"
rules:
  # For the service controller, to choose each load balancer's backends.
  - {apiGroups: [""], resources: ["nodes"], verbs: [list, watch]}
  # For the service controller, to see which Services want a load balancer.
  - {apiGroups: [""], resources: ["services"], verbs: [list, watch]}
  # For the service controller, to set a Service's address, conditions and finalizer.
  - {apiGroups: [""], resources: ["services/status"], verbs: [patch]}
  # For the service controller, to report on a Service in its own namespace.
  - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}
  # For the service controller, to drain Nodes by where a Service's pods are. Optional.
  - {apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: [list, watch]}
  # For the service controller, to read the TLS Secrets that Services name. Optional.
  - {apiGroups: [""], resources: ["secrets"], verbs: [get]}
  # For the service controller, to warn when the Service range overlaps the cloud's own network. Optional.
  - {apiGroups: ["networking.k8s.io"], resources: ["servicecidrs"], verbs: [list]}
  # For authenticated metrics, to learn who asks for /metrics. Optional.
  - {apiGroups: ["authentication.k8s.io"], resources: ["tokenreviews"], verbs: [create]}
  # For authenticated metrics, to learn whether they may read /metrics. Optional.
  - {apiGroups: ["authorization.k8s.io"], resources: ["subjectaccessreviews"], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "ccm-linode-clusterrolebinding"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "ccm-linode-clusterrole"}
subjects:
  - {kind: ServiceAccount, name: "ccm-linode", namespace: "kube-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "kube-system:ccm-linode"
  namespace: "kube-system"
rules:
  # For leader election, to make the lease at the first start (Kubernetes cannot limit a create by name).
  - {apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: [create]}
  # For leader election, to take, renew and release the lease.
  - {apiGroups: ["coordination.k8s.io"], resources: ["leases"], resourceNames: ["cloud-controller-manager"], verbs: [get, update]}
  # For the manager, to report a refused token or a missing permission on the lease. Optional.
  - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "kube-system:ccm-linode"
  namespace: "kube-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "kube-system:ccm-linode"}
subjects:
  - {kind: ServiceAccount, name: "ccm-linode", namespace: "kube-system"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: "ccm-linode"
  namespace: "kube-system"
  labels:
    app: ccm-linode
spec:
  selector:
    matchLabels:
      app: "ccm-linode"
  template:
    metadata:
      labels:
        app: ccm-linode
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: node-role.kubernetes.io/control-plane
                operator: Exists
            - matchExpressions:
              - key: node-role.kubernetes.io/controlplane
                operator: Exists
            - matchExpressions:
              - key: node-role.kubernetes.io/master
                operator: Exists
      containers:
      - args:
        - --authorization-always-allow-paths=/healthz,/livez,/readyz
        - --disable-node
        - --disable-node-lifecycle
        - --leader-elect-resource-name=cloud-controller-manager
        - --leader-elect-resource-namespace=kube-system
        - --secure-port=10253
        env:
        - name: LINODE_REGION
          valueFrom:
            secretKeyRef:
              key: region
              name: ccm-linode
        - name: LINODE_API_TOKEN_FILE
          value: /var/run/secrets/linode/api-token
        image: linode-ccm:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 8
          httpGet:
            path: /healthz
            port: 10253
            scheme: HTTPS
          initialDelaySeconds: 15
          timeoutSeconds: 15
        name: ccm-linode
        ports:
        - containerPort: 10253
          name: https
        readinessProbe:
          httpGet:
            path: /readyz
            port: 10253
            scheme: HTTPS
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/run/secrets/linode
          name: linode-api-token
          readOnly: true
      dnsPolicy: Default
      hostNetwork: true
      priorityClassName: system-cluster-critical
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: ccm-linode
      tolerations:
      - key: node.cloudprovider.kubernetes.io/uninitialized
        operator: Exists
      - key: node.kubernetes.io/not-ready
        operator: Exists
      - key: node.kubernetes.io/network-unavailable
        operator: Exists
      - key: node.cilium.io/agent-not-ready
        operator: Exists
      - key: CriticalAddonsOnly
        operator: Exists
      - key: node-role.kubernetes.io/control-plane
        operator: Exists
      - key: node-role.kubernetes.io/controlplane
        operator: Exists
      - key: node-role.kubernetes.io/etcd
        operator: Exists
      - key: node-role.kubernetes.io/master
        operator: Exists
      - key: node.kubernetes.io/unreachable
        operator: Exists
      volumes:
      - name: linode-api-token
        secret:
          items:
          - key: apiToken
            path: api-token
          secretName: ccm-linode
