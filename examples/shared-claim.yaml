# Two pods on one slice, which stays until the last of them ends.
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: shared
spec:
  devices:
    requests:
    - name: gpu
      exactly:
        deviceClassName: 2g.10gb.migslice.dev
---
apiVersion: v1
kind: Pod
metadata:
  name: sharer-1
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  resourceClaims:
  - name: gpu
    resourceClaimName: shared
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      claims: [{name: gpu}]
---
apiVersion: v1
kind: Pod
metadata:
  name: sharer-2
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  resourceClaims:
  - name: gpu
    resourceClaimName: shared
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      claims: [{name: gpu}]
