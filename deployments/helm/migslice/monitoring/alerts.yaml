groups:
- name: migslice
  rules:
  - alert: MigsliceNoLeader
    expr: absent(leader_election_master_status{name="migslice-allocator"} == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No allocator leads, so no new pod gets a slice.
      description: Run `kubectl migslice doctor`.
  - alert: MigsliceWebhookDown
    expr: absent(up{job="migslice", container="webhook"} == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No webhook replica answers, so new pods with MIG limits are refused.
      description: Run `kubectl migslice doctor`.
  - alert: MigslicePluginDown
    expr: up{job="migslice", container="kubelet-plugin"} == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The plugin {{ $labels.pod }} does not answer, so its node's MIG pods can neither start nor end.
      description: Run `kubectl migslice doctor`.
  - alert: MigsliceGPUUnhealthy
    expr: sum by (node) (migslice_gpus{state="Unhealthy"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Node {{ $labels.node }} has {{ $value }} unhealthy GPU(s).
      description: "`kubectl migslice status` gives the cause. Drain the GPU, and reset it."
  - alert: MigsliceSlotsWithheld
    expr: sum by (node) (migslice_slots{state="withheld"}) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: On node {{ $labels.node }}, slices cannot be created or destroyed on {{ $value }} slot(s).
      description: "`kubectl migslice status` shows them. A process outside Kubernetes may hold a slice open."
  - alert: MigslicePrepareFailing
    expr: sum by (node) (increase(migslice_prepare_duration_seconds_count{result="error"}[10m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The plugin on node {{ $labels.node }} keeps failing the kubelet's calls.
      description: See the plugin's log, and the events of the node's pods.
  - alert: MigslicePodsCannotRun
    expr: sum by (reason) (migslice_waiting_pods{reason=~"ProfileNotOffered|Uncharged|ClaimRefused"}) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} pod(s) wait for a reason that time does not cure: {{ $labels.reason }}."
      description: "`kubectl migslice status` lists them, and `kubectl migslice why POD` gives the fix."
