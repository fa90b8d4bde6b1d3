image:
  # Where you pushed the image that `make image` or the Dockerfile builds.
  repository: migslice
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets with registry credentials.
  pullSecrets: []

# Which pods have their MIG limits converted:
#   opt-out  all, unless the pod or its namespace has the label migslice.dev/convert=false
#   opt-in   only those where the pod or its namespace has migslice.dev/convert=true
# A pod's label overrides its namespace's.
conversion: opt-out

# The order in which free places are tried:
#   packed  keep whole and half GPUs free, and otherwise fill the fullest GPU
#   lowest  the first node by name, the lowest GPU and the lowest start
placement: packed

# How long a pod waits, at least, before the later pods that overtake it are kept
# off one place for it.
drainAfter: 30s

# Moves of pods that have the annotation migslice.dev/movable: "true".
defragmentation:
  # The most pods that are moved within any window. 0 turns moves off.
  maxMoves: 10
  window: 1m

# GPUs to emulate on each node instead of using real ones, such as
# ["A100-40GB:2", "A30-24GB:1"]. Containers then get an environment variable and no device.
emulatedGPUs: []
# GPU models of your own that emulatedGPUs may name: the text of a file as docs/emulator.md
# describes it, from --set-file emulatedModels=FILE.
emulatedModels: ""

# Turn MIG mode on for idle GPUs, on nodes where no device plugin offers whole ones.
# migslice never turns it off.
enableMIG: false

# The kubelet's root directory.
kubeletDir: /var/lib/kubelet
# Where the container runtime looks for CDI specs.
cdiDir: /var/run/cdi

driver:
  # Where NVIDIA's driver is on the nodes:
  #   /                            installed on the host
  #   /run/nvidia/driver           installed by the GPU Operator
  #   /home/kubernetes/bin/nvidia  GKE, with ownDev: false
  root: /
  # Whether the device files are under that root. Otherwise they are in the host's /dev.
  ownDev: true

# 0 logs errors and changes of state; 2 adds each allocation.
logVerbosity: 0

webhook:
  replicas: 2
  # How long the API server waits for one replica before it asks the next.
  timeoutSeconds: 5
  certificate:
    # Who fills the Secret migslice-webhook-tls and the CA bundle:
    #   self          the webhook, which also renews the certificate
    #   cert-manager  cert-manager
    issuer: self
    # For cert-manager: an issuer of yours, such as {kind: ClusterIssuer, name: ca}.
    # It must put its CA in the Secret. Empty means a CA that the chart sets up.
    issuerRef: {}
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  priorityClassName: system-cluster-critical
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  podAnnotations: {}

allocator:
  # One is the leader, and the others stand by.
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  priorityClassName: system-cluster-critical
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  podAnnotations: {}

plugin:
  resources:
    requests: {cpu: 10m, memory: 48Mi}
  priorityClassName: system-node-critical
  # The plugin idles on a node without GPUs. Select the GPU nodes to save that.
  nodeSelector: {kubernetes.io/os: linux}
  # GPU nodes are tainted in many ways, and a pod with a slice cannot end without the plugin.
  tolerations:
  - operator: Exists
  podAnnotations: {}
  # How many nodes are updated at once. The new plugin starts before the old one stops.
  maxSurge: 25%

# Each program serves /metrics on port 8080, whatever is set here.
monitoring:
  # For the Prometheus Operator: a ServiceMonitor, and a PrometheusRule with alerts.
  serviceMonitor: false
  alerts: false
  # A ConfigMap that Grafana's sidecar loads.
  dashboard: false
  # Labels by which Prometheus selects these, such as {release: kube-prometheus-stack}.
  labels: {}

# Create the ResourceQuota that GKE requires of a namespace with pods of the two
# system priority classes.
criticalPodsQuota: false
