# Generated from the code by make generate.
# A permission is needed "with" the flag that asks for its controller, "onlyWith" that of its feature, and "unless" one of those is given.
# The last flag given of "namespacesFrom" names its namespaces.
# "controllers" has the names by which --controllers knows each.
controllers:
  the node controller:
  - node
  - cloud-node-controller
  - cloud-node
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
  - HCLOUD_LOAD_BALANCERS_ENABLED=false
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
  - HCLOUD_LOAD_BALANCERS_ENABLED=false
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
  - HCLOUD_LOAD_BALANCERS_ENABLED=false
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
  - HCLOUD_LOAD_BALANCERS_ENABLED=false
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
  - HCLOUD_LOAD_BALANCERS_ENABLED=false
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
  - HCLOUD_LOAD_BALANCERS_ENABLED=false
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
  - HCLOUD_LOAD_BALANCERS_ENABLED=false
  - disable-service
  verbs:
  - get
- by: the service controller
  group: ""
  onlyWith: hold-evictions
  reason: see a cordon that came a moment before the eviction
  resource: nodes
  unless:
  - HCLOUD_LOAD_BALANCERS_ENABLED=false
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
  - HCLOUD_LOAD_BALANCERS_ENABLED=false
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
  - HCLOUD_LOAD_BALANCERS_ENABLED=false
  - disable-service
  - watch-namespaces
  verbs:
  - list
- by: the route controller
  group: ""
  reason: see Nodes join, change and leave
  resource: nodes
  unless:
  - HCLOUD_NETWORK=
  - HCLOUD_NETWORK_ROUTES_ENABLED=false
  - disable-node-manager
  - configure-cloud-routes=false
  - watch-namespaces
  verbs:
  - list
  - watch
- by: the route controller
  group: ""
  namespaces:
  - default
  reason: report on Nodes, whose Events go to the default namespace
  resource: events
  unless:
  - HCLOUD_NETWORK=
  - HCLOUD_NETWORK_ROUTES_ENABLED=false
  - disable-node-manager
  - configure-cloud-routes=false
  - watch-namespaces
  verbs:
  - create
  - patch
- by: the route controller
  group: ""
  reason: set a Node's NetworkUnavailable condition
  resource: nodes/status
  unless:
  - HCLOUD_NETWORK=
  - HCLOUD_NETWORK_ROUTES_ENABLED=false
  - disable-node-manager
  - configure-cloud-routes=false
  - watch-namespaces
  verbs:
  - patch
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
