# On three A100-40GB: a 7g takes a GPU of its own, and two 3g share one.
apiVersion: v1
kind: Pod
metadata:
  name: whole-1
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-7g.40gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: whole-2
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-7g.40gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: half-1
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-3g.20gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: half-2
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-3g.20gb: 1
