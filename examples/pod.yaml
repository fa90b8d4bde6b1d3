# One pod with a plain MIG limit. Its slice is cut when it starts, and destroyed when it ends.
apiVersion: v1
kind: Pod
metadata:
  name: one-slice
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "10"]
    resources:
      limits:
        nvidia.com/mig-1g.5gb: 1
