# Three pods that the queue of queues.yaml admits together.
apiVersion: v1
kind: Pod
metadata:
  name: member-0
  labels:
    kueue.x-k8s.io/queue-name: mig
    kueue.x-k8s.io/pod-group-name: group
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "3"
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
  name: member-1
  labels:
    kueue.x-k8s.io/queue-name: mig
    kueue.x-k8s.io/pod-group-name: group
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "3"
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
  name: member-2
  labels:
    kueue.x-k8s.io/queue-name: mig
    kueue.x-k8s.io/pod-group-name: group
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "3"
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
