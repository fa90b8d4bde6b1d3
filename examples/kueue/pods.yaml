# Seven plain pods for the queue of queues.yaml, which admits three at a time.
apiVersion: v1
kind: Pod
metadata:
  name: p1
  labels:
    kueue.x-k8s.io/queue-name: mig
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "5"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: p2
  labels:
    kueue.x-k8s.io/queue-name: mig
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "5"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: p3
  labels:
    kueue.x-k8s.io/queue-name: mig
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "5"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: p4
  labels:
    kueue.x-k8s.io/queue-name: mig
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "5"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: p5
  labels:
    kueue.x-k8s.io/queue-name: mig
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "5"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: p6
  labels:
    kueue.x-k8s.io/queue-name: mig
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "5"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: p7
  labels:
    kueue.x-k8s.io/queue-name: mig
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "5"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
