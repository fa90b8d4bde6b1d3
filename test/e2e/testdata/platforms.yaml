# Modelled on the pods that KServe and JupyterHub's KubeSpawner make.
apiVersion: v1
kind: Pod
metadata:
  name: model-predictor-00001-deployment-7c9d8f6b5d-x2x4q
  labels: {component: predictor, serving.kserve.io/inferenceservice: model}
  annotations: {internal.serving.kserve.io/storage-initializer-sourceuri: "s3://models/model"}
spec:
  terminationGracePeriodSeconds: 300
  enableServiceLinks: false
  initContainers:
  - name: storage-initializer
    image: kserve/storage-initializer
    args: ["s3://models/model", /mnt/models]
    resources: {requests: {cpu: 100m, memory: 100Mi}, limits: {cpu: "1", memory: 1Gi}}
    volumeMounts: [{name: kserve-provision-location, mountPath: /mnt/models}]
  containers:
  - name: kserve-container
    image: kserve/huggingfaceserver
    ports: [{name: user-port, containerPort: 8080}]
    resources:
      requests: {cpu: "1", memory: 2Gi, nvidia.com/mig-2g.10gb: "1"}
      limits: {cpu: "1", memory: 2Gi, nvidia.com/mig-2g.10gb: "1"}
    volumeMounts: [{name: kserve-provision-location, mountPath: /mnt/models, readOnly: true}]
  - name: queue-proxy
    image: knative/queue
    resources: {requests: {cpu: 25m}}
  volumes: [{name: kserve-provision-location, emptyDir: {}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: jupyter-user-40example-2ecom
  labels: {app: jupyterhub, component: singleuser-server}
  annotations: {hub.jupyter.org/username: user@example.com}
spec:
  restartPolicy: OnFailure
  automountServiceAccountToken: false
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions: [{key: hub.jupyter.org/node-purpose, operator: In, values: [user]}]
  tolerations: [{key: hub.jupyter.org/dedicated, operator: Equal, value: user, effect: NoSchedule}]
  initContainers:
  - name: block-cloud-metadata
    image: jupyterhub/k8s-network-tools
    securityContext: {privileged: true, runAsUser: 0}
  containers:
  - name: notebook
    image: jupyterhub/k8s-singleuser-sample
    args: [jupyterhub-singleuser]
    resources:
      requests: {memory: "1073741824", nvidia.com/mig-1g.5gb: "1"}
      limits: {nvidia.com/mig-1g.5gb: "1"}
