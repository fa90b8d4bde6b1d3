# vLLM on MIG, just as on a statically partitioned cluster. The replicas spread over nodes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vllm
spec:
  replicas: 2
  selector:
    matchLabels: {app: vllm}
  template:
    metadata:
      labels: {app: vllm}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app: vllm}
      containers:
      - name: vllm
        image: vllm/vllm-openai:v0.10.2
        args: [--model, Qwen/Qwen2.5-1.5B-Instruct]
        ports:
        - {name: http, containerPort: 8000}
        readinessProbe:
          httpGet: {path: /health, port: http}
        resources:
          requests: {cpu: "2", memory: 8Gi}
          limits:
            nvidia.com/mig-3g.20gb: 1
        volumeMounts:
        - {name: shm, mountPath: /dev/shm}
      volumes:
      - name: shm
        emptyDir: {medium: Memory, sizeLimit: 2Gi}
