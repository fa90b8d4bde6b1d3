# A queue that admits a workload only when slices are reserved for all of its pods.
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata:
  name: fit
spec:
  controllerName: migslice.dev/fit
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: gangs
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: gangs
spec:
  namespaceSelector: {}
  admissionChecksStrategy:
    admissionChecks: [{name: fit}]
  preemption: {withinClusterQueue: LowerPriority}
  resourceGroups:
  - coveredResources: [cpu, nvidia.com/mig-1g.5gb, nvidia.com/mig-3g.20gb, nvidia.com/mig-7g.40gb]
    flavors:
    - name: gangs
      resources:
      - {name: cpu, nominalQuota: 4}
      - {name: nvidia.com/mig-1g.5gb, nominalQuota: 14}
      - {name: nvidia.com/mig-3g.20gb, nominalQuota: 6}
      - {name: nvidia.com/mig-7g.40gb, nominalQuota: 2}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: gangs
spec:
  clusterQueue: gangs
