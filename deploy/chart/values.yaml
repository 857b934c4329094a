# The comment above a key says what it is for, and the one after it says what an empty value (null, "", [] or {}) means.
# Lists of names or IDs may also be written as one comma-separated string.
# make generate turns these comments into README.md.

## The token and the image

# A Linode API token. With apiToken and region set, the chart makes the Secret.
apiToken: ""
# The cluster's region, such as us-ord.
region: ""
# The Secret with the token and the region. Without apiToken, you make it yourself.
secretRef:
  # Its name.
  name: "" # the value of name
  # The key that holds the token.
  apiTokenRef: apiToken
  # The key that holds the region.
  regionRef: region
  # Mount the token as a file, so that it rotates with no restart.
  mountSecret: # true, unless env supplies the token
  # Where that file is.
  mountPath: /var/run/secrets/linode/api-token

image:
  # No image is published: name the one that you pushed with make push.
  repository: linode-ccm
  # A tag, or TAG@DIGEST.
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
# Secrets for a private registry, each as {name: ...}.
imagePullSecrets: []

## Scope

# Serve only these namespaces' Services, through Roles. It changes the defaults marked "scoped".
watchNamespaces: []
# Serve every namespace but these.
excludeNamespaces: []
# Serve only Services with this spec.loadBalancerClass, in place of those with none.
loadBalancerClass: ""
# Claim the Services that these installations own, each named by its lease's namespace/name.
takeOverFrom: []

# The name of the objects.
name: "" # ccm-linode; scoped, the release's name
# The namespace of the objects.
namespace: "" # kube-system; scoped, the release's namespace
# The lease also identifies the installation on the Services that it owns.
leaderElection:
  # The name of the lease.
  leaseName: "" # cloud-controller-manager; scoped or renamed, the value of name
  # The namespace of the lease.
  leaseNamespace: "" # kube-system; scoped, the value of namespace

## Controllers and permissions

# A controller that is off takes its permissions with it.
controllers:
  node:
    # Initialise Nodes, and keep their addresses and labels current.
    enabled: # true; scoped, false
  nodeLifecycle:
    # Taint the Node of a Linode that is off, and delete that of one that is gone.
    enabled: # true; scoped, false
  service:
    # Give each Service of type LoadBalancer a NodeBalancer.
    enabled: # true
  route:
    # Route each Node's pod range to it in the VPC.
    enabled: # whether routeController is set
  nodeIPAM:
    # Give each Node its pod ranges.
    enabled: # the value of enableNodeIPAM
  nodeFirewall:
    # Put the Nodes behind a full firewall. See nodeFirewall.
    enabled: # false

# How backends stop getting new connections before their Nodes or pods go.
drain:
  # Make kubectl drain, autoscalers and all else that evicts pods wait until the load balancers have drained the Node.
  holdEvictions: false
  # How long after a Node began to leave its evictions go through, drained or not.
  holdTimeout: # 5m
  # How long after the load balancers stopped using a Node it counts as drained. Lengthen it for long connections.
  delay: # 75s
  # How long an excluded or deleted Node stays a backend. 0 removes it at once.
  period: # 5m
  # Causes not to drain for: cordon, deletion, autoscaler, exclusion, pods, join, or all.
  disableOn: []
  # False drops the permission to watch EndpointSlices, which Services with externalTrafficPolicy: Local need.
  endpointSlices: true

# The Secrets that Services name to terminate TLS on a NodeBalancer.
tlsSecrets:
  # False drops the permission to read Secrets.
  enabled: true
  # Read Secrets only in these namespaces.
  namespaces: [] # every namespace that is served

# False makes no ServiceAccount, role or binding.
rbacEnabled: true
rbac:
  clusterRole:
    # False leaves the cluster-wide rules to an administrator.
    create: true

## NodeBalancers

# The type of a NodeBalancer whose Service names none.
defaultNBType: "" # common
# The start of each new NodeBalancer's label.
nodeBalancerPrefix: "" # ccm
# Let a Service take a NodeBalancer from another namespace without a tag. Only for clusters with one tenant.
allowAnyTakeOver: false
# Tags for every NodeBalancer.
nodeBalancerTags: []
# Show the IPv6 address in each Service's status too.
enableIPv6ForLoadBalancers: false
# Reach each Node at its public IPv6 address.
enableIPv6ForNodeBalancerBackends: false
# List only the Linodes with this tag.
linodeTagFilter: ""

## Guard rails

# A default for any Service annotation, by its key without the prefix, as in {throttle: 10}. A Service's own value wins.
serviceDefaults: {}
# Have the API server check Services' annotations as they are applied, with no webhook.
admissionPolicy:
  enabled: false
  # Warn or Deny: what a misspelt key or a bad value gets.
  action: Warn
  # Only Services in these namespaces may ask for a type other than common. Others are refused.
  premiumNamespaces: [] # every namespace
  # Only Services in these namespaces may name an existing NodeBalancer, firewall, address, VPC or subnet. Others are refused.
  existingResourceNamespaces: [] # every namespace
  # Only Services in these namespaces may override the default firewall, or make a port public. Others are refused.
  accessOverrideNamespaces: [] # every namespace

## VPC

# The cluster's VPCs. Give names or IDs, not both.
vpcNames: ""
# The cluster's subnets.
subnetNames: "" # default
# The VPCs, by ID.
vpcIDs: ""
# The subnets, by ID.
subnetIDs: ""
# Use private IPv4 backends even in a VPC.
disableNodeBalancerVPCBackends: false
# The CIDR from which NodeBalancers get the ranges that they reach backends from.
nodeBalancerBackendIPv4Subnet: ""
# The subnet of those ranges, by ID.
nodeBalancerBackendIPv4SubnetID: ""
# The subnet of those ranges, by name.
nodeBalancerBackendIPv4SubnetName: ""

# The pods' range, which routes and node IPAM need.
clusterCIDR: ""
# The Services' range, which is checked for overlaps.
serviceClusterIPRange: "" # the cluster's ServiceCIDRs, from Kubernetes 1.33

# Any key here turns the route controller on: vpcNames, subnetNames, vpcIDs, subnetIDs and
# clusterCIDR (which win over those above), configureCloudRoutes and routeReconciliationPeriod.
routeController: {}

# Give each Node its pod ranges from clusterCIDR.
enableNodeIPAM: # false
# The prefix length of a Node's IPv4 pod range.
nodeCIDRMaskSizeIPv4: # 24
# The prefix length of a Node's IPv6 pod range.
nodeCIDRMaskSizeIPv6: # 112
# Give out IPv4 pod ranges only.
disableIPv6NodeCIDRAllocation: false

## The Nodes' firewall

# While a restricted Service exists, give each Linode that has no firewall one that drops its nodePorts for outsiders.
guardNodePorts: true
# The full firewall. It needs controllers.nodeFirewall.enabled. Give either id, or both lists of sources.
nodeFirewall:
  # Your own firewall, whose rules are left alone. Without it the controller manages one.
  id: ""
  # The CIDRs that may reach the control plane, or none. Include kubectl's users and Nodes that have yet to join.
  controlPlaneSources: []
  # The control plane's TCP ports, other than etcd's.
  controlPlanePorts: [] # 6443
  # The CIDRs besides the Nodes that may reach etcd's ports 2379 and 2380.
  etcdSources: []
  # The CIDRs that may reach port 22, or none.
  sshSources: []
  # Further rules, such as "tcp 80,443 from 0.0.0.0/0,::/0".
  allow: []
  # How long a Node on trial must stay Ready before the next is attached.
  trialPeriod: "" # 1m

## Watching it

# How much to log, from 0 to 7.
logVerbosity: # 0
# Log each call to the Linode API, without tokens and keys.
linodegoDebug: false
# Check the token every five minutes.
tokenHealthChecker: false
# The port for probes and metrics. 0 turns both off.
securePort: 10253
# Let anyone who can reach the port read /metrics.
allowUnauthorizedMetrics: false
# Have the Prometheus operator scrape the pods.
podMonitor:
  enabled: false
  # Labels by which your Prometheus selects it.
  labels: {}
  # The time between scrapes.
  interval: 30s
  # A Secret with the token of someone who may get /metrics, as {name: ..., key: ...}.
  # It is required unless allowUnauthorizedMetrics is set.
  tokenSecret: {}
# Give the Prometheus operator the alerts.
prometheusRule:
  enabled: false
  # Labels by which your Prometheus selects it.
  labels: {}
  # The page that the alerts link to, if you keep a copy of docs/guides/runbooks.md.
  runbookURL: "" # that page in the project's repository
# Put the dashboard in a ConfigMap, where Grafana's sidecar finds it.
grafanaDashboard:
  enabled: false
  # Labels by which the sidecar selects it.
  labels: {} # grafana_dashboard: "1"
  # The namespace in which the sidecar looks.
  namespace: "" # the value of namespace

## The pod

# DaemonSet or Deployment.
kind: "" # DaemonSet; scoped, Deployment
# The number of a Deployment's pods. One leads, and the rest stand by.
replicas: 2
# How a Deployment's pods are spread. Each entry needs only its topologyKey.
topologySpreadConstraints: [] # over Nodes, where possible
podDisruptionBudget:
  # Let a drain evict only one of a Deployment's pods at a time.
  enabled: true
# The DaemonSet's updateStrategy, or the Deployment's strategy.
updateStrategy: {} # one pod at a time

# The API server's own address, for a cluster where kube-proxy or the CNI does not run yet.
k8sServiceHost: ""
# The API server's port.
k8sServicePort: ""
# Use the Node's network, so that the pod starts before the CNI.
enableHostNetwork: # true; scoped, false
# Default is the Node's DNS, which works before the cluster's does.
dnsPolicy: Default
# The pod's priority class. "" is none.
priorityClassName: # system-cluster-critical; scoped, none

# By default the pod runs on the control plane's Nodes; scoped, on any Node.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
        - matchExpressions: [{key: node-role.kubernetes.io/controlplane, operator: Exists}]
        - matchExpressions: [{key: node-role.kubernetes.io/master, operator: Exists}]
nodeSelector: {}
# Tolerations, added to those that a new cluster needs (scoped, to none).
tolerations: []

# Overrides for the pod, which runs as user 65532 with the runtime's seccomp profile.
securityContext: {}
# Overrides for the container, which has no capabilities and a read-only root file system.
containerSecurityContext: {}
resources: {} # requests of 50m and 128Mi
livenessProbe: {} # /healthz
readinessProbe: {} # /readyz

podAnnotations: {}
podLabels: {}
# More flags for the binary. The permissions and the probes follow them too.
extraArgs: []
# More environment variables. They win over the chart's.
env: []
volumes: []
volumeMounts: []
# A list with a volume named k8s, to mount at /etc/kubernetes.
# By default the host's directory is mounted only if an argument or a variable names a file in it.
k8sVolume: []
