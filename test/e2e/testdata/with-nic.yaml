apiVersion: v1
kind: Pod
metadata:
  name: vetoed
spec:
  resourceClaims: [{name: nic, resourceClaimName: nic}]
  containers:
  - name: main
    image: busybox:1.37
    resources: {claims: [{name: nic}], limits: {nvidia.com/mig-1g.5gb: 1}}
