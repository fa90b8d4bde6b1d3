# Each pod is admitted by itself, so three of four run in the queue of queues.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: deployment
  labels:
    kueue.x-k8s.io/queue-name: mig
spec:
  replicas: 4
  selector:
    matchLabels: {app: deployment}
  template:
    metadata:
      labels: {app: deployment}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: main
        image: busybox:1.37
        command: [sleep, "3600"]
        resources:
          limits:
            nvidia.com/mig-1g.5gb: 1
