# This pod is refused, with the way to spell a profile: 1g.5gb.
apiVersion: v1
kind: Pod
metadata:
  name: malformed
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/mig-1g5gb: 1
