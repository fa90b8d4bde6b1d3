{{- if .Values.criticalPodsQuota }}
apiVersion: v1
kind: ResourceQuota
metadata:
  name: migslice-critical-pods
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
{{- end }}
