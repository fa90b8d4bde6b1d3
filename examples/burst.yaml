# A hundred pods at once. On eight A100-40GB, 56 run and the others wait.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: burst
spec:
  replicas: 100
  selector:
    matchLabels: {app: burst}
  template:
    metadata:
      labels: {app: burst}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: main
        image: busybox:1.37
        command: [sleep, "3600"]
        resources:
          limits:
            nvidia.com/mig-1g.5gb: 1
