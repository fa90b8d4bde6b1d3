# Two slices on on-demand nodes, and then two on spot nodes.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: on-demand
spec:
  nodeLabels: {capacity: on-demand}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: spot
spec:
  nodeLabels: {capacity: spot}
  tolerations: [{key: spot, operator: Exists}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: flavors
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [nvidia.com/mig-1g.5gb]
    flavors:
    - name: on-demand
      resources:
      - {name: nvidia.com/mig-1g.5gb, nominalQuota: 2}
    - name: spot
      resources:
      - {name: nvidia.com/mig-1g.5gb, nominalQuota: 2}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: flavors
spec:
  clusterQueue: flavors
