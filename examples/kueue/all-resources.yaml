# One queue for CPU, memory, whole GPUs and slices.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: all
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: all
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory, nvidia.com/gpu, nvidia.com/mig-1g.5gb, nvidia.com/mig-2g.10gb]
    flavors:
    - name: all
      resources:
      - {name: cpu, nominalQuota: 8}
      - {name: memory, nominalQuota: 32Gi}
      - {name: nvidia.com/gpu, nominalQuota: 1}
      - {name: nvidia.com/mig-1g.5gb, nominalQuota: 4}
      - {name: nvidia.com/mig-2g.10gb, nominalQuota: 2}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: all
spec:
  clusterQueue: all
