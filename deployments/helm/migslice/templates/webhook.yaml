# A StatefulSet, so that each replica has a Service of its own and the API server
# can ask one after the other. Through a shared Service it would pick a replica
# that has just died half of the time, and it does not try again.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: migslice-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "migslice.selector" "webhook" | nindent 6 }}
  template:
    {{- include "migslice.pod" (list $ "webhook" .Values.webhook) | nindent 4 }}
      {{- include "migslice.spread" "webhook" | nindent 6 }}
      containers:
      - {{ include "migslice.container" (list $ "webhook" .Values.webhook "/readyz") | indent 8 | trim }}
        args:
        - --namespace={{ .Release.Namespace }}
        - --opt-in={{ eq .Values.conversion "opt-in" }}
        - --issue-certificate={{ eq .Values.webhook.certificate.issuer "self" }}
        volumeMounts:
        - {name: tls, mountPath: /etc/migslice/tls, readOnly: true}
        {{- include "migslice.restricted" . | nindent 8 }}
      volumes:
      - name: tls
        secret:
          secretName: migslice-webhook-tls
          optional: true
          items: [{key: tls.crt, path: tls.crt}]
{{- range $replica := prepend (until (int .Values.webhook.replicas)) "any" }}
{{- $any := eq (toString $replica) "any" }}
---
apiVersion: v1
kind: Service
metadata:
  name: migslice-webhook{{ if not $any }}-{{ $replica }}{{ end }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "migslice.labels" $ | nindent 4 }}
spec:
  selector:
    {{- include "migslice.selector" "webhook" | nindent 4 }}
    {{- if not $any }}
    statefulset.kubernetes.io/pod-name: migslice-webhook-{{ $replica }}
    {{- end }}
  ports:
  - {name: https, port: 443, targetPort: https}
{{- end }}
