# Values for NVIDIA's GPU Operator chart, for a cluster with migslice. They keep the
# device plugin and the MIG manager, so nodes can move over one at a time.

mig:
  # Static nodes must advertise nvidia.com/mig-* names.
  strategy: mixed

cdi:
  enabled: true

validator:
  cuda:
    env:
    # A GPU in MIG mode has no slice for the test workload until a pod asks for one.
    - {name: WITH_WORKLOAD, value: "false"}

driver:
  # Before an upgrade the Operator evicts the pods that it takes for GPU pods, which
  # converted pods are not. So it drains the node.
  upgradePolicy:
    drain: {enable: true}
  manager:
    env:
    # The plugin keeps the kernel module in use, and must be stopped as well.
    - {name: NODE_LABEL_FOR_GPU_POD_EVICTION, value: migslice.dev/plugin}
