{{- $certificate := .Values.webhook.certificate }}
{{- if eq $certificate.issuer "self" }}
# The webhook fills this in. It has no data here, so applying it again keeps that.
apiVersion: v1
kind: Secret
metadata:
  name: migslice-webhook-tls
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "migslice.labels" . | nindent 4 }}
{{- else }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: migslice-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  secretName: migslice-webhook-tls
  dnsNames: ["*.{{ .Release.Namespace }}.svc"]
  issuerRef: {{- toYaml ($certificate.issuerRef | default (dict "name" "migslice-ca")) | nindent 4 }}
{{- if not $certificate.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: migslice-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
# A CA that outlives the serving certificate, so that a renewal needs no new bundle.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: migslice-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: migslice-ca
  duration: 87600h
  secretName: migslice-ca
  privateKey: {rotationPolicy: Never}
  issuerRef: {name: migslice-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: migslice-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  ca: {secretName: migslice-ca}
{{- end }}
{{- end }}
