# Configurations run in name order, and this one must follow Kueue's, which
# labels the pods that it charges and hashes a group's pods into roles.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: migslice
  labels: {{- include "migslice.labels" . | nindent 4 }}
webhooks:
- name: limits.migslice.dev
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: migslice-webhook, namespace: {{ .Release.Namespace | quote }}, path: /mutate-pods}
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  sideEffects: NoneOnDryRun
  timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  # Only these pods depend on the webhook: a new one with a MIG limit, a new one
  # copied from a rewritten pod, and an update that puts a stripped limit back.
  matchConditions:
  - name: asks-for-mig
    expression: |-
      [
        (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name,
            name.startsWith('nvidia.com/mig-') && c.resources.limits[name] != '0')),
        object.spec.?resourceClaims.orValue([]).exists(claim,
          claim.?resourceClaimName.or(claim.?resourceClaimTemplateName).orValue('').matches(r'(^|\.)migslice\.\d+x\.'))
      ].filter(holds, holds).size() >= (request.operation == 'CREATE' ? 1 : 2)
