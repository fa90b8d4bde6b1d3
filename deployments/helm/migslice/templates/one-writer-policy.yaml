apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: migslice-one-writer
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [resourceclaims, resourceclaims/status]}
  matchConditions:
  - name: not-the-allocator
    expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:migslice-allocator'
  - name: our-devices
    expression: |-
      [object, oldObject].exists(claim,
        claim.?status.?allocation.?devices.?results.orValue([]).exists(result, result.driver == 'gpu.migslice.dev'))
  variables:
  # Distributions name their control plane's users differently, so it is known
  # by a right that they all give it and that no driver or namespace user has.
  - name: controlPlane
    expression: authorizer.group('').resource('pods').subresource('status').check('patch').allowed()
  - name: cleared
    expression: "!object.?status.?allocation.hasValue()"
  # The pod that the claim was made for, if any: before and after the update.
  - name: owningPods
    expression: |-
      [oldObject, object].map(claim, claim.metadata.?ownerReferences.orValue([]).filter(owner,
        owner.apiVersion == 'v1' && owner.kind == 'Pod' && owner.?controller.orValue(false)).map(owner, owner.uid))
  - name: reservations
    expression: object.?status.?reservedFor.orValue([]).map(consumer, consumer.uid)
  validations:
  - expression: variables.cleared || object.status.allocation == oldObject.?status.?allocation.orValue(null)
    reason: Forbidden
    message: only the migslice allocator may allocate devices of gpu.migslice.dev
  - expression: |-
      !variables.cleared
        && oldObject.?status.?reservedFor.orValue([]).all(consumer, consumer.uid in variables.reservations)
        || variables.controlPlane
    reason: Forbidden
    message: only the control plane and the migslice allocator may release a claim that has a MIG slice
  - expression: |-
      oldObject.metadata.?finalizers.orValue([]).all(name,
          name != 'resource.kubernetes.io/delete-protection' || name in object.metadata.?finalizers.orValue([]))
        && variables.owningPods[0] == variables.owningPods[1]
        || variables.controlPlane
    reason: Forbidden
    message: a claim that has a MIG slice keeps its finalizer and its owner until its pod ends
  - expression: variables.owningPods[0].all(owner, variables.reservations.all(uid, uid == owner))
    reason: Forbidden
    message: a claim that was made for a pod can be reserved only for that pod
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: migslice-one-writer
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  policyName: migslice-one-writer
  validationActions: [Deny]
