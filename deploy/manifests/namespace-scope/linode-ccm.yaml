# Rendered from deploy/chart by make generate.
# Values: {name: ccm-linode, namespace: team-a, watchNamespaces: [team-a]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "ccm-linode"
  namespace: "team-a"
  labels:
    app: ccm-linode
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app: "ccm-linode"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "ccm-linode"
  namespace: "team-a"
  labels:
    app: ccm-linode
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "team-a:ccm-linode"
rules:
  # For the service controller, to choose each load balancer's backends.
  - {apiGroups: [""], resources: ["nodes"], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "team-a:ccm-linode"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "team-a:ccm-linode"}
subjects:
  - {kind: ServiceAccount, name: "ccm-linode", namespace: "team-a"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "team-a:ccm-linode"
  namespace: "team-a"
rules:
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
  # For leader election, to make the lease at the first start (Kubernetes cannot limit a create by name).
  - {apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: [create]}
  # For leader election, to take, renew and release the lease.
  - {apiGroups: ["coordination.k8s.io"], resources: ["leases"], resourceNames: ["ccm-linode"], verbs: [get, update]}
  # For the manager, to report a refused token or a missing permission on the lease. Optional.
  - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "team-a:ccm-linode"
  namespace: "team-a"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "team-a:ccm-linode"}
subjects:
  - {kind: ServiceAccount, name: "ccm-linode", namespace: "team-a"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "ccm-linode"
  namespace: "team-a"
  labels:
    app: ccm-linode
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  selector:
    matchLabels:
      app: "ccm-linode"
  template:
    metadata:
      labels:
        app: ccm-linode
    spec:
      containers:
      - args:
        - --authorization-always-allow-paths=/healthz,/livez,/readyz
        - --leader-elect-resource-name=ccm-linode
        - --leader-elect-resource-namespace=team-a
        - --secure-port=10253
        - --watch-namespaces=team-a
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
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: ccm-linode
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app: ccm-linode
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: linode-api-token
        secret:
          items:
          - key: apiToken
            path: api-token
          secretName: ccm-linode
