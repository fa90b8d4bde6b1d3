# Kueue charges what a template holds, and the allocator grants what its name says.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: migslice-true-templates
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [resourceclaimtemplates]}
  matchConditions:
  - name: named-as-ours
    expression: object.metadata.name.matches(r'^migslice\.\d+x\.')
  validations:
  - expression: |-
      object.spec.spec.?devices.?requests.orValue([]).exists(r, has(r.exactly) && has(r.exactly.count) &&
        object.metadata.name + '.migslice.dev' == 'migslice.' + string(r.exactly.count) + 'x.' + r.exactly.deviceClassName)
    reason: Forbidden
    message: a template named migslice.<count>x.<profile> must ask for that many slices of that profile
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: migslice-true-templates
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  policyName: migslice-true-templates
  validationActions: [Deny]
