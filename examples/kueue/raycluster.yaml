# A Ray cluster whose three workers have a slice each, for the queue of queues.yaml.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray
  labels:
    kueue.x-k8s.io/queue-name: mig
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
        - name: head
          image: rayproject/ray:2.46.0
  workerGroupSpecs:
  - groupName: workers
    replicas: 3
    minReplicas: 3
    maxReplicas: 3
    rayStartParams: {}
    template:
      spec:
        containers:
        - name: worker
          image: rayproject/ray:2.46.0
          resources:
            limits:
              nvidia.com/mig-1g.5gb: 1
