# Quota for six 3g, and on two A100-40GB room for four. Without the check of
# fit-check.yaml each Job could get two slices and wait for ever for its third.
apiVersion: batch/v1
kind: Job
metadata:
  name: gang-a
  labels:
    kueue.x-k8s.io/queue-name: gangs
spec:
  parallelism: 3
  completions: 3
  completionMode: Indexed
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
      - name: main
        image: busybox:1.37
        command: [sleep, "3"]
        resources:
          limits:
            nvidia.com/mig-3g.20gb: 1
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gang-b
  labels:
    kueue.x-k8s.io/queue-name: gangs
spec:
  parallelism: 3
  completions: 3
  completionMode: Indexed
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
      - name: main
        image: busybox:1.37
        command: [sleep, "3"]
        resources:
          limits:
            nvidia.com/mig-3g.20gb: 1
