# With apiToken set, the chart makes the Secret. Otherwise secretRef names one of yours.
apiToken: ""
region: ""
secretRef:
  name: ccm-linode
  apiTokenRef: apiToken
  regionRef: region

# Where the objects go, whatever the release's namespace.
namespace: kube-system

# No image is published: build the Dockerfile and name your copy here.
image:
  repository: linode-ccm
  tag: "" # the chart's appVersion if empty
  pullPolicy: IfNotPresent

# A controller that is off takes its permissions with it.
controllers:
  node:
    enabled: true
  nodeLifecycle:
    enabled: true
  service:
    enabled: true

extraArgs: []
env: []

affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: node-role.kubernetes.io/control-plane, operator: Exists}

tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  - {key: CriticalAddonsOnly, operator: Exists}
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
  - {key: node.kubernetes.io/not-ready, operator: Exists}
  - {key: node.kubernetes.io/unreachable, operator: Exists}
