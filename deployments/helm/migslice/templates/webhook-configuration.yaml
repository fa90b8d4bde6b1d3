{{- $limit := `(object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c, c.?resources.?limits.orValue({}).exists(name, name.startsWith('nvidia.com/mig-') && c.resources.limits[name] != '0'))` }}
{{- $claim := `object.spec.?resourceClaims.orValue([]).exists(claim, claim.?resourceClaimName.or(claim.?resourceClaimTemplateName).orValue('').matches(r'(^|\.)migslice\.\d+x\.'))` }}
{{- $gate := `object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'migslice.dev/allocation')` }}
{{- $static := `object.metadata.?annotations[?'migslice.dev/left-to-static-mig'].hasValue()` }}

{{- /* A new pod with a MIG limit or copied from a rewritten one, or an update that puts a stripped limit back. */}}
{{- $ours := printf "request.operation == 'CREATE' ? (%s || %s) : (%s && %s)" $limit $claim $claim $limit }}
{{- /* The same, unless an earlier entry has dealt with it. */}}
{{- $unanswered := printf "request.operation == 'CREATE' ? (%s && !%s || %s && !%s) : (%s && %s)" $limit $static $claim $gate $claim $limit }}

{{- define "migslice.webhook" }}
{{- $ := .root }}
- name: {{ .name }}.migslice.dev
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: {{ .service }}, namespace: {{ $.Release.Namespace | quote }}, path: {{ .path | default "/mutate-pods" }}}
  failurePolicy: {{ .failurePolicy }}
  reinvocationPolicy: IfNeeded
  sideEffects: NoneOnDryRun
  timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  matchConditions:
  - name: asks-for-mig
    expression: {{ quote .condition }}
{{- end }}
# Configurations run in name order, and this one must follow Kueue's, which
# labels the pods that it charges and hashes a group's pods into roles.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: migslice
  labels: {{- include "migslice.labels" . | nindent 4 }}
  {{- if eq .Values.webhook.certificate.issuer "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/migslice-webhook
  {{- end }}
webhooks:
# Each replica in turn, until one answers.
{{- range $i := until (int .Values.webhook.replicas) }}
{{- include "migslice.webhook" (dict "root" $ "name" (printf "replica-%d" $i) "service" (printf "migslice-webhook-%d" $i) "failurePolicy" "Ignore" "condition" (eq $i 0 | ternary $ours $unanswered)) }}
{{- end }}
# If none did, a pod that is to be converted is refused: by its own label, ...
{{- include "migslice.webhook" (dict "root" $ "name" "labelled-limits" "service" "migslice-webhook" "failurePolicy" "Fail" "condition" $unanswered) }}
  objectSelector:
    matchLabels: {migslice.dev/convert: "true"}
# ... or by its namespace's.
{{- include "migslice.webhook" (dict "root" $ "name" "limits" "service" "migslice-webhook" "failurePolicy" "Fail" "condition" $unanswered) }}
  objectSelector:
    matchExpressions:
    - {key: migslice.dev/convert, operator: NotIn, values: ["true", "false"]}
  namespaceSelector:
    matchExpressions:
    {{- if eq .Values.conversion "opt-in" }}
    - {key: migslice.dev/convert, operator: In, values: ["true"]}
    {{- else }}
    - {key: migslice.dev/convert, operator: NotIn, values: ["false"]}
    {{- end }}
# A pod with claims of its own only gets the gate, and is served without it too.
{{- include "migslice.webhook" (dict "root" $ "name" "claims" "service" "migslice-webhook" "path" "/gate-pods" "failurePolicy" "Ignore" "condition" (printf "request.operation == 'CREATE' && has(object.spec.resourceClaims) && !has(object.spec.nodeName) && !%s" $gate)) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: migslice
  labels: {{- include "migslice.labels" . | nindent 4 }}
  {{- if eq .Values.webhook.certificate.issuer "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/migslice-webhook
  {{- end }}
webhooks:
# Other drivers' claims must not depend on us, so this fails open. The allocator
# refuses what slips through.
- name: claims.migslice.dev
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: migslice-webhook, namespace: {{ .Release.Namespace | quote }}, path: /validate-claims}
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
  rules:
  - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [resourceclaims, resourceclaimtemplates]}
  objectSelector:
    matchExpressions:
    - {key: migslice.dev/managed, operator: DoesNotExist}
