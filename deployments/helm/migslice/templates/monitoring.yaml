{{- $monitoring := .Values.monitoring | default dict }}
{{- define "migslice.monitoringMetadata" -}}
name: migslice
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "migslice.labels" . | nindent 2 }}
  {{- range $key, $value := .Values.monitoring.labels }}
  {{ quote $key }}: {{ quote $value }}
  {{- end }}
{{- end }}
{{- if $monitoring.serviceMonitor }}
---
# Its name is the job label that the alerts go by.
apiVersion: v1
kind: Service
metadata: {{- include "migslice.monitoringMetadata" . | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: migslice}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "migslice.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "migslice.selector" "metrics" | nindent 6 }}
  endpoints:
  - port: metrics
    # Where a series names a node, pod or container, that is not the one scraped.
    honorLabels: true
    relabelings:
    - sourceLabels: [__meta_kubernetes_pod_node_name]
      targetLabel: node
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "migslice.monitoringMetadata" . | nindent 2 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "migslice.monitoringMetadata" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  migslice.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
