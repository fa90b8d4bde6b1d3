# "owner" has the quota of one A100-40GB. "borrower" has none, may borrow five slices'
# worth, and loses them when the owner needs them. Both profiles draw on one quota, which needs
# the mapping and the transformations of shared-quota-config.yaml.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: shared
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: owner
spec:
  namespaceSelector: {}
  cohortName: team
  preemption: {reclaimWithinCohort: Any}
  resourceGroups:
  - coveredResources: [example.com/slices]
    flavors:
    - name: shared
      resources:
      - {name: example.com/slices, nominalQuota: 7}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: owner
spec:
  clusterQueue: owner
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: borrower
spec:
  namespaceSelector: {}
  cohortName: team
  resourceGroups:
  - coveredResources: [example.com/slices]
    flavors:
    - name: shared
      resources:
      - {name: example.com/slices, nominalQuota: 0, borrowingLimit: 5}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: borrower
spec:
  clusterQueue: borrower
