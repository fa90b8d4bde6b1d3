# A claim for "at least 15 GiB", which gets the smallest profile that has that much.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: at-least-15gi
spec:
  spec:
    devices:
      requests:
      - name: gpu
        exactly:
          deviceClassName: mig.migslice.dev
          selectors:
          - cel:
              expression: device.capacity["gpu.nvidia.com"].memory.compareTo(quantity("15Gi")) >= 0
---
apiVersion: v1
kind: Pod
metadata:
  name: selector
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  resourceClaims:
  - name: gpu
    resourceClaimTemplateName: at-least-15gi
  containers:
  - name: main
    image: busybox:1.37
    command: [sleep, "3600"]
    resources:
      claims: [{name: gpu}]
