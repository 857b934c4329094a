# An empty value (null, "", [] or {}) means the default that its comment gives.
# Lists of names or IDs may also be written as one comma-separated string.

# With apiToken and region set, the chart makes the Secret. Otherwise secretRef names one of yours.
apiToken: ""
region: ""
secretRef:
  name: "" # the value of name
  apiTokenRef: apiToken
  regionRef: region
  # Mount the token as a file, so that it rotates with no restart. True, unless env supplies the token.
  mountSecret:
  mountPath: /var/run/secrets/linode/api-token

# No image is published: build the Dockerfile and name your copy here.
image:
  repository: linode-ccm
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

## Scope

# Serve only these namespaces' Services, through Roles. It changes the defaults marked "scoped".
watchNamespaces: []
excludeNamespaces: []
# Serve only Services with this spec.loadBalancerClass, in place of those with none.
loadBalancerClass: ""
# Claim the Services that these installations hold, each as its lease's namespace/name.
takeOverFrom: []

name: "" # of the objects: ccm-linode; scoped, the release's name
namespace: "" # of the objects: kube-system; scoped, the release's namespace
# The lease also identifies the installation on the Services that it holds.
leaderElection:
  leaseName: "" # cloud-controller-manager; scoped or renamed, the value of name
  leaseNamespace: "" # kube-system; scoped, the value of namespace

## Controllers and permissions

# A controller that is off takes its permissions with it.
controllers:
  node:
    enabled: # true; scoped, false
  nodeLifecycle:
    enabled: # true; scoped, false
  service:
    enabled: # true
  route:
    enabled: # whether routeController is set
  nodeIPAM:
    enabled: # the value of enableNodeIPAM

# The Secrets that Services name to end TLS on a NodeBalancer.
tlsSecrets:
  enabled: true
  namespaces: [] # every namespace that is served

# False makes no ServiceAccount, role or binding.
rbacEnabled: true
rbac:
  clusterRole:
    # False leaves the cluster-wide rules to an administrator.
    create: true

## NodeBalancers

defaultNBType: "" # common
nodeBalancerPrefix: "" # ccm
nodeBalancerTags: []
enableIPv6ForLoadBalancers: false
enableIPv6ForNodeBalancerBackends: false
linodeTagFilter: ""

## VPC

# Give names or IDs, not both.
vpcNames: ""
subnetNames: "" # default
vpcIDs: ""
subnetIDs: ""
disableNodeBalancerVPCBackends: false
nodeBalancerBackendIPv4Subnet: ""
nodeBalancerBackendIPv4SubnetID: ""
nodeBalancerBackendIPv4SubnetName: ""

clusterCIDR: ""
serviceClusterIPRange: "" # read from the cluster's ServiceCIDRs

# Any key here turns the route controller on: vpcNames, subnetNames, vpcIDs, subnetIDs and
# clusterCIDR (which win over those above), configureCloudRoutes and routeReconciliationPeriod.
routeController: {}

enableNodeIPAM: # false
nodeCIDRMaskSizeIPv4: # 24
nodeCIDRMaskSizeIPv6: # 112
disableIPv6NodeCIDRAllocation: false

## Watching it

logVerbosity: # 0
linodegoDebug: false
tokenHealthChecker: false
securePort: 10253
allowUnauthorizedMetrics: false
# Both need the Prometheus operator's CRDs.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # A Secret with the token of someone who may get /metrics, as {name: ..., key: ...}.
  # It is required unless allowUnauthorizedMetrics is set.
  tokenSecret: {}
prometheusRule:
  enabled: false
  labels: {}

## The pod

kind: "" # DaemonSet; scoped, Deployment
replicas: 2 # of a Deployment
updateStrategy: {}

# The API server's own address, for a cluster where kube-proxy or the CNI does not run yet.
k8sServiceHost: ""
k8sServicePort: ""
enableHostNetwork: # true; scoped, false
dnsPolicy: Default
priorityClassName: # system-cluster-critical; scoped, none. "" is none.

# The control plane's Nodes. Scoped, this default is left out.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
        - matchExpressions: [{key: node-role.kubernetes.io/controlplane, operator: Exists}]
        - matchExpressions: [{key: node-role.kubernetes.io/master, operator: Exists}]
nodeSelector: {}
# Added to those that a new cluster needs (scoped, to none).
tolerations: []

# Laid over: user 65532, the runtime's seccomp profile, no capabilities, a read-only root file system.
securityContext: {}
containerSecurityContext: {}
resources: {} # requests of 50m and 128Mi
livenessProbe: {} # /healthz
readinessProbe: {} # /readyz

podAnnotations: {}
podLabels: {}
# The permissions and the probes follow these flags too.
extraArgs: []
env: []
volumes: []
volumeMounts: []
# A list with a volume named k8s, to mount at /etc/kubernetes.
# By default the host's directory is mounted only if an argument or a variable names a file in it.
k8sVolume: []
