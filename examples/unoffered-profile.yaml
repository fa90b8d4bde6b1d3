# Without an H200 this pod gets a warning that names the profiles on offer, and waits.
apiVersion: v1
kind: Pod
metadata:
  name: unoffered
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-1g.18gb: 1
