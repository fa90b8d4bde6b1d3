{{/*
Names are fixed, not derived from the release: a cluster has one driver of this
name, and the webhook must sort after Kueue's.
*/}}

{{- define "migslice.labels" -}}
app.kubernetes.io/name: migslice
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A program's service account, bound to the ClusterRole of the same name. Takes (list $ name). */}}
{{- define "migslice.identity" -}}
{{- $ := index . 0 }}
{{- $name := index . 1 -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "migslice.labels" $ | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "migslice.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}

{{/* Selects a program's pods. Takes the component's name. */}}
{{- define "migslice.selector" -}}
app.kubernetes.io/name: migslice
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* What all three pod templates have, up to and into their spec. Takes (list $ component values). */}}
{{- define "migslice.pod" -}}
{{- $ := index . 0 }}
{{- $component := index . 1 }}
{{- $values := index . 2 -}}
metadata:
  labels: {{- include "migslice.selector" $component | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: migslice-{{ $component }}
  {{- with $values.priorityClassName }}
  priorityClassName: {{ quote . }}
  {{- end }}
  {{- with $values.nodeSelector }}
  nodeSelector: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $values.tolerations }}
  tolerations: {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* What all three containers have. Takes (list $ component values readinessPath). */}}
{{- define "migslice.container" -}}
{{- $ := index . 0 -}}
name: {{ index . 1 }}
image: {{ printf "%s:%s" $.Values.image.repository (toString ($.Values.image.tag | default $.Chart.AppVersion)) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
command: [/bin/{{ index . 1 }}, "--probe-address=:8081", "--metrics-address=:8080", -v={{ $.Values.logVerbosity }}]
ports:
- {name: metrics, containerPort: 8080}
{{- if eq (index . 1) "webhook" }}
- {name: https, containerPort: 9443}
{{- end }}
resources: {{- toYaml (index . 2).resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
startupProbe: {httpGet: {port: 8081, path: {{ index . 3 }}}, periodSeconds: 1, failureThreshold: 600}
readinessProbe: {httpGet: {port: 8081, path: {{ index . 3 }}}, periodSeconds: 5, timeoutSeconds: 3}
livenessProbe: {httpGet: {port: 8081, path: /healthz}, periodSeconds: 20, timeoutSeconds: 5}
{{- end }}

{{/* A container's part in the restricted Pod Security level. */}}
{{- define "migslice.restricted" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* Keeps a component's replicas on different nodes where it can. */}}
{{- define "migslice.spread" -}}
topologySpreadConstraints:
- maxSkew: 1
  topologyKey: kubernetes.io/hostname
  whenUnsatisfiable: ScheduleAnyway
  labelSelector:
    matchLabels: {{- include "migslice.selector" . | nindent 6 }}
{{- end }}
