{{- range $component := list "webhook" "allocator" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: migslice-{{ $component }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "migslice.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "migslice.selector" $component | nindent 6 }}
{{- end }}
