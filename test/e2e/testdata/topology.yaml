apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata:
  name: hosts
spec:
  levels: [{nodeLabel: kubernetes.io/hostname}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: topology
spec:
  topologyName: hosts
  nodeLabels: {kubernetes.io/os: linux}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: topology
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [nvidia.com/mig-1g.5gb]
    flavors: [{name: topology, resources: [{name: nvidia.com/mig-1g.5gb, nominalQuota: 3}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: topology
spec:
  clusterQueue: topology
