# Two Jobs for the queue of queues.yaml. They draw on the same quota as plain pods.
apiVersion: batch/v1
kind: Job
metadata:
  name: single
  labels:
    kueue.x-k8s.io/queue-name: mig
spec:
  template:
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
apiVersion: batch/v1
kind: Job
metadata:
  name: indexed
  labels:
    kueue.x-k8s.io/queue-name: mig
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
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
