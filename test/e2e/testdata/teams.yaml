# Two teams. Alice has the role "view" in hers, and Bob may read Workloads there too.
apiVersion: v1
kind: Namespace
metadata: {name: team-a}
---
apiVersion: v1
kind: Namespace
metadata: {name: team-b}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: team-a, name: view}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: User, name: alice}, {kind: User, name: bob}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: team-a, name: workloads}
rules: [{apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: team-a, name: workloads}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: workloads}
subjects: [{kind: User, name: bob}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: team-a, name: mig}
spec: {clusterQueue: mig}
---
# More than the quota of examples/kueue/queues.yaml.
apiVersion: batch/v1
kind: Job
metadata:
  namespace: team-a
  name: sweep
  labels: {kueue.x-k8s.io/queue-name: mig}
spec:
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/mig-1g.5gb: 1}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: team-b, name: serve}
spec:
  selector:
    matchLabels: {app: serve}
  template:
    metadata:
      labels: {app: serve}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - {name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/mig-2g.12gb: 1}}}
