# A queue in which a workload of the class "high" preempts others.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: priorities
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata:
  name: high
value: 1000
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: priorities
spec:
  namespaceSelector: {}
  preemption: {withinClusterQueue: LowerPriority}
  resourceGroups:
  - coveredResources: [nvidia.com/mig-7g.40gb, nvidia.com/mig-1g.5gb]
    flavors:
    - name: priorities
      resources:
      - {name: nvidia.com/mig-7g.40gb, nominalQuota: 2}
      - {name: nvidia.com/mig-1g.5gb, nominalQuota: 7}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: priorities
spec:
  clusterQueue: priorities
