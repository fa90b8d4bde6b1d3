# Two profiles that fill one A30-24GB between them.
apiVersion: v1
kind: Pod
metadata:
  name: small-1
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-1g.6gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: small-2
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-1g.6gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: medium
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-2g.12gb: 1
