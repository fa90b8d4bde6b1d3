# The queue of queues.yaml admits all three pods together.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: statefulset
  labels:
    kueue.x-k8s.io/queue-name: mig
spec:
  replicas: 3
  selector:
    matchLabels: {app: statefulset}
  template:
    metadata:
      labels: {app: statefulset}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: main
        image: busybox:1.37
        command: [sleep, "3600"]
        resources:
          limits:
            nvidia.com/mig-1g.5gb: 1
