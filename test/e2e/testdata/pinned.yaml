apiVersion: v1
kind: Pod
metadata:
  name: pinned
spec:
  nodeName: node-1
  tolerations: [{key: own, operator: Exists}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]
  containers: [{name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/mig-7g.40gb: 1}}}]
