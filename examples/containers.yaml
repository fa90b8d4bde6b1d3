# Several containers and profiles in one pod, for a node with two A100-40GB. The
# init container borrows the slice that "train" uses later.
apiVersion: v1
kind: Pod
metadata:
  name: containers
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  initContainers:
  - name: warm-up
    image: busybox:1.37
    command: [sleep, "0"]
    resources:
      limits:
        nvidia.com/mig-3g.20gb: 1
  containers:
  - name: proxy
    image: busybox:1.37
    command: [sleep, "3600"]
  - name: train
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-3g.20gb: 1
  - name: serve
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 2
        nvidia.com/mig-2g.10gb: 1
