# RBAC cannot tie a service account to a node, but its token names the node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: migslice-own-node
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [resourceslices]}
    - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [resourceclaims/status]}
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
  - name: a-plugin
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:migslice-kubelet-plugin'
  variables:
  - name: node
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][0].orValue('')
  - name: versions
    expression: "[dyn(object), dyn(oldObject)].filter(version, version != null)"
  - name: othersDevices
    expression: |-
      variables.versions.map(claim, claim.?status.?devices.orValue([]).filter(device,
        device.driver != 'gpu.migslice.dev' || device.pool != variables.node))
  validations:
  - expression: |-
      request.resource.resource != 'resourceslices' || variables.versions.all(slice,
        slice.spec.driver == 'gpu.migslice.dev' && slice.spec.pool.name == variables.node && slice.spec.?nodeName == optional.of(variables.node))
    reason: Forbidden
    message: a migslice plugin may write only the ResourceSlices of its own driver and node
  - expression: |-
      request.resource.resource != 'resourceclaims' ||
        variables.versions[0].?status.?allocation == variables.versions[1].?status.?allocation &&
        variables.versions[0].?status.?reservedFor == variables.versions[1].?status.?reservedFor &&
        variables.othersDevices[0] == variables.othersDevices[1]
    reason: Forbidden
    message: a migslice plugin may write only the status of its own node's devices
  - expression: |-
      request.resource.resource != 'nodes' || request.name == variables.node &&
        object.?spec == oldObject.?spec && object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        variables.versions.all(node, node.metadata.?annotations.orValue({}).all(key, key == 'migslice.dev/gpus' ||
          object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]))
    reason: Forbidden
    message: a migslice plugin may write only the annotation migslice.dev/gpus of its own node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: migslice-own-node
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  policyName: migslice-own-node
  validationActions: [Deny]
