# Values for Kueue's Helm chart (0.17) that make it charge pods for their slices.
managerConfig:
  controllerManagerConfigYaml: |
    apiVersion: config.kueue.x-k8s.io/v1beta2
    kind: Configuration
    health: {healthProbeBindAddress: ":8081"}
    metrics: {bindAddress: ":8443"}
    webhook: {port: 9443}
    leaderElection: {leaderElect: true, resourceName: c1f6bfd2.kueue.x-k8s.io}
    clientConnection: {qps: 50, burst: 100}
    controller:
      groupKindConcurrency: {Job.batch: 5, Pod: 5, Workload.kueue.x-k8s.io: 5}
    integrations:
      frameworks: [batch/job, pod, deployment, statefulset, ray.io/raycluster]
    featureGates:
      DynamicResourceAllocation: true
    resources:
      # One line for each profile that pods ask for, 16 at most.
      deviceClassMappings:
      - {name: nvidia.com/mig-1g.5gb, deviceClassNames: [1g.5gb.migslice.dev]}
      - {name: nvidia.com/mig-1g.10gb, deviceClassNames: [1g.10gb.migslice.dev]}
      - {name: nvidia.com/mig-2g.10gb, deviceClassNames: [2g.10gb.migslice.dev]}
      - {name: nvidia.com/mig-3g.20gb, deviceClassNames: [3g.20gb.migslice.dev]}
      - {name: nvidia.com/mig-4g.20gb, deviceClassNames: [4g.20gb.migslice.dev]}
      - {name: nvidia.com/mig-7g.40gb, deviceClassNames: [7g.40gb.migslice.dev]}
