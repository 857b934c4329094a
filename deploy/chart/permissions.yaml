# Generated from the code by make generate.
# A permission is needed "with" the flag that asks for its controller, "onlyWith" that of its feature, and "unless" one of those is given.
# The last flag given of "namespacesFrom" names its namespaces.
# "controllers" has the names by which --controllers knows each.
controllers:
  the node controller:
  - node
  - cloud-node-controller
  - cloud-node
  the node-firewall controller:
  - node-firewall
  the node-ipam controller:
  - node-ipam
  - node-ipam-controller
  - nodeipam
  the node-lifecycle controller:
  - node-lifecycle
  - cloud-node-lifecycle-controller
  - cloud-node-lifecycle
  the route controller:
  - route
  - node-route-controller
  the service controller:
  - service
  - service-lb-controller
permissions:
- by: the node controller
  group: ""
  reason: see Nodes join, change and leave
  resource: nodes
  unless:
  - disable-node
  - disable-node-manager
  - watch-namespaces
  verbs:
  - list
  - watch
- by: the node controller
  group: ""
  namespaces:
  - default
  reason: report on Nodes, whose Events go to the default namespace
  resource: events
  unless:
  - disable-node
  - disable-node-manager
  - watch-namespaces
  verbs:
  - create
  - patch
- by: the node controller
  group: ""
  reason: set a new Node's providerID and remove its uninitialized taint
  resource: nodes
  unless:
  - disable-node
  - disable-node-manager
  - watch-namespaces
  verbs:
  - update
- by: the node controller
  group: ""
  reason: keep a Node's labels and annotations current
  resource: nodes
  unless:
  - disable-node
  - disable-node-manager
  - watch-namespaces
  verbs:
  - get
  - patch
- by: the node controller
  group: ""
  reason: set a Node's addresses
  resource: nodes/status
  unless:
  - disable-node
  - disable-node-manager
  - watch-namespaces
  verbs:
  - patch
- by: the node-lifecycle controller
  group: ""
  reason: see Nodes join, change and leave
  resource: nodes
  unless:
  - disable-node-lifecycle
  - disable-node-manager
  - watch-namespaces
  verbs:
  - list
  - watch
- by: the node-lifecycle controller
  group: ""
  namespaces:
  - default
  reason: report on Nodes, whose Events go to the default namespace
  resource: events
  unless:
  - disable-node-lifecycle
  - disable-node-manager
  - watch-namespaces
  verbs:
  - create
  - patch
- by: the node-lifecycle controller
  group: ""
  reason: taint a Node that is powered off, and record which account saw its instance
  resource: nodes
  unless:
  - disable-node-lifecycle
  - disable-node-manager
  - watch-namespaces
  verbs:
  - get
  - patch
- by: the node-lifecycle controller
  group: ""
  reason: remove a Node whose instance is proven gone
  resource: nodes
  unless:
  - disable-node-lifecycle
  - disable-node-manager
  - watch-namespaces
  verbs:
  - delete
- by: the service controller
  group: ""
  reason: choose each load balancer's backends
  resource: nodes
  unless:
  - disable-service
  verbs:
  - list
  - watch
- by: the service controller
  group: ""
  namespacesFrom:
  - watch-namespaces
  reason: see which Services want a load balancer
  resource: services
  unless:
  - disable-service
  verbs:
  - list
  - watch
- by: the service controller
  group: ""
  namespacesFrom:
  - watch-namespaces
  reason: set a Service's address, conditions and finalizer
  resource: services/status
  unless:
  - disable-service
  verbs:
  - patch
- by: the service controller
  group: ""
  namespacesFrom:
  - watch-namespaces
  reason: report on a Service in its own namespace
  resource: events
  unless:
  - disable-service
  verbs:
  - create
  - patch
- by: the service controller
  group: discovery.k8s.io
  namespacesFrom:
  - watch-namespaces
  optional: true
  reason: drain Nodes by where a Service's pods are
  resource: endpointslices
  unless:
  - disable-service
  - disable-endpoint-slices
  verbs:
  - list
  - watch
- by: the service controller
  group: ""
  namespacesFrom:
  - watch-namespaces
  - tls-secret-namespaces
  optional: true
  reason: read the TLS Secrets that Services name
  resource: secrets
  unless:
  - disable-service
  - disable-tls-secrets
  verbs:
  - get
- by: the service controller
  group: ""
  onlyWith: hold-evictions
  reason: learn which Node an evicted pod is on
  resource: pods
  unless:
  - disable-service
  verbs:
  - get
- by: the service controller
  group: ""
  onlyWith: hold-evictions
  reason: see a cordon that came a moment before the eviction
  resource: nodes
  unless:
  - disable-service
  verbs:
  - get
- by: the service controller
  group: admissionregistration.k8s.io
  name: cloud-controller-manager
  nameFrom: leader-elect-resource-name
  onlyWith: hold-evictions
  reason: register the webhook that holds evictions
  resource: validatingwebhookconfigurations
  unless:
  - disable-service
  verbs:
  - create
  - patch
- by: the service controller
  group: networking.k8s.io
  optional: true
  reason: warn when the Service range overlaps the cloud's own network
  resource: servicecidrs
  unless:
  - disable-service
  - service-cluster-ip-range
  - watch-namespaces
  verbs:
  - list
- by: the route controller
  group: ""
  reason: see Nodes join, change and leave
  resource: nodes
  unless:
  - configure-cloud-routes=false
  verbs:
  - list
  - watch
  with: enable-route-controller
- by: the route controller
  group: ""
  namespaces:
  - default
  reason: report on Nodes, whose Events go to the default namespace
  resource: events
  unless:
  - configure-cloud-routes=false
  verbs:
  - create
  - patch
  with: enable-route-controller
- by: the route controller
  group: ""
  reason: set a Node's NetworkUnavailable condition
  resource: nodes/status
  unless:
  - configure-cloud-routes=false
  verbs:
  - patch
  with: enable-route-controller
- by: the node-ipam controller
  group: ""
  reason: see Nodes join, change and leave
  resource: nodes
  verbs:
  - list
  - watch
  with: allocate-node-cidrs
- by: the node-ipam controller
  group: ""
  namespaces:
  - default
  reason: report on Nodes, whose Events go to the default namespace
  resource: events
  verbs:
  - create
  - patch
  with: allocate-node-cidrs
- by: the node-ipam controller
  group: ""
  reason: set a Node's pod ranges
  resource: nodes
  verbs:
  - patch
  with: allocate-node-cidrs
- by: the node-ipam controller
  group: networking.k8s.io
  optional: true
  reason: keep pod ranges out of the Service range
  resource: servicecidrs
  unless:
  - service-cluster-ip-range
  verbs:
  - list
  with: allocate-node-cidrs
- by: the node-firewall controller
  group: ""
  reason: see Nodes join, change and leave
  resource: nodes
  verbs:
  - list
  - watch
  with: enable-node-firewall
- by: the node-firewall controller
  group: ""
  namespaces:
  - default
  reason: report on Nodes, whose Events go to the default namespace
  resource: events
  verbs:
  - create
  - patch
  with: enable-node-firewall
- by: the node-firewall controller
  group: ""
  reason: record on a Node how its trial of the firewall stands
  resource: nodes
  verbs:
  - patch
  with: enable-node-firewall
- by: the node-firewall controller
  group: coordination.k8s.io
  namespaces:
  - kube-node-lease
  optional: true
  reason: see a kubelet's heartbeat within seconds, where its Node's status shows
    one every five minutes
  resource: leases
  verbs:
  - get
  with: enable-node-firewall
- by: the node-firewall controller
  group: discovery.k8s.io
  name: kubernetes
  namespaces:
  - default
  optional: true
  reason: let an API server that is not on a Node through the managed firewall
  resource: endpointslices
  unless:
  - node-firewall-id
  verbs:
  - get
  with: enable-node-firewall
- by: the node-firewall controller
  group: ""
  name: kube-system
  reason: identify the cluster's managed firewall by that namespace's UID
  resource: namespaces
  unless:
  - node-firewall-id
  verbs:
  - get
  with: enable-node-firewall
- by: leader election
  group: coordination.k8s.io
  namespaces:
  - kube-system
  namespacesFrom:
  - leader-elect-resource-namespace
  reason: make the lease at the first start (Kubernetes cannot limit a create by name)
  resource: leases
  unless:
  - leader-elect=false
  verbs:
  - create
- by: leader election
  group: coordination.k8s.io
  name: cloud-controller-manager
  nameFrom: leader-elect-resource-name
  namespaces:
  - kube-system
  namespacesFrom:
  - leader-elect-resource-namespace
  reason: take, renew and release the lease
  resource: leases
  unless:
  - leader-elect=false
  verbs:
  - get
  - update
- by: the manager
  group: ""
  namespaces:
  - kube-system
  namespacesFrom:
  - leader-elect-resource-namespace
  optional: true
  reason: report a refused token or a missing permission on the lease
  resource: events
  verbs:
  - create
  - patch
- by: authenticated metrics
  group: authentication.k8s.io
  optional: true
  reason: learn who asks for /metrics
  resource: tokenreviews
  unless:
  - secure-port=0
  - authorization-always-allow-paths=/metrics
  - watch-namespaces
  verbs:
  - create
- by: authenticated metrics
  group: authorization.k8s.io
  optional: true
  reason: learn whether they may read /metrics
  resource: subjectaccessreviews
  unless:
  - secure-port=0
  - authorization-always-allow-paths=/metrics
  - watch-namespaces
  verbs:
  - create
