apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: daemon
spec:
  selector: {matchLabels: {app: daemon}}
  template:
    metadata: {labels: {app: daemon}}
    spec:
      containers: [{name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/mig-1g.5gb: 1000m}}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stateful
spec:
  selector: {matchLabels: {app: stateful}}
  template:
    metadata: {labels: {app: stateful}}
    spec:
      containers: [{name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/mig-3g.20gb: "1"}}}]
