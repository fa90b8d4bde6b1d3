# Eight pods for the seven slots of one A100-40GB. Delete one that runs, and p8 takes its slot.
apiVersion: v1
kind: Pod
metadata:
  name: p1
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: p2
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: p3
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: p4
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: p5
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: p6
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: p7
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: p8
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
