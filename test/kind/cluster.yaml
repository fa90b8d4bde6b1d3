# DRA is on by default from Kubernetes 1.34, and CDI from containerd 2. Both are
# stated, so that a node image without them fails early.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
runtimeConfig:
  resource.k8s.io/v1: "true"
containerdConfigPatches:
- |-
  [plugins."io.containerd.grpc.v1.cri"]
    enable_cdi = true
nodes:
- role: control-plane
- role: worker
