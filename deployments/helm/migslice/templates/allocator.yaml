apiVersion: apps/v1
kind: Deployment
metadata:
  name: migslice-allocator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.allocator.replicas }}
  selector:
    matchLabels: {{- include "migslice.selector" "allocator" | nindent 6 }}
  template:
    {{- include "migslice.pod" (list $ "allocator" .Values.allocator) | nindent 4 }}
      {{- include "migslice.spread" "allocator" | nindent 6 }}
      containers:
      - {{ include "migslice.container" (list $ "allocator" .Values.allocator "/healthz") | indent 8 | trim }}
        args:
        - --namespace={{ .Release.Namespace }}
        {{- /* A release that is upgraded with --reuse-values may lack these. */}}
        {{- with .Values.placement }}
        - --placement={{ . }}
        {{- end }}
        {{- with .Values.drainAfter }}
        - --drain-after={{ . }}
        {{- end }}
        {{- with .Values.defragmentation }}
        {{- if hasKey . "maxMoves" }}
        - --max-moves={{ int64 .maxMoves }}
        {{- end }}
        {{- with .window }}
        - --move-window={{ . }}
        {{- end }}
        {{- end }}
        {{- include "migslice.restricted" . | nindent 8 }}
