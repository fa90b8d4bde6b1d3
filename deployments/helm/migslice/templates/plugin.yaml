{{- $emulated := .Values.emulatedGPUs }}
{{- $models := and $emulated .Values.emulatedModels }}
{{- $modelsName := printf "migslice-models-%.8s" (toString $models | sha256sum) }}
{{- $kubeletDir := clean .Values.kubeletDir }}
{{- $dataDir := printf "%s/plugins/gpu.migslice.dev" $kubeletDir }}
{{- $registryDir := printf "%s/plugins_registry" $kubeletDir }}
{{- if $models }}
{{- /* With the content in its name, a change of it restarts the plugins. */}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $modelsName }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "migslice.labels" . | nindent 4 }}
data:
  models.yaml: {{ toJson $models }}
---
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: migslice-kubelet-plugin
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "migslice.labels" . | nindent 4 }}
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: {{ .Values.plugin.maxSurge }}}
  selector:
    matchLabels: {{- include "migslice.selector" "kubelet-plugin" | nindent 6 }}
  template:
    {{- include "migslice.pod" (list $ "kubelet-plugin" .Values.plugin) | nindent 4 }}
      containers:
      - {{ include "migslice.container" (list $ "kubelet-plugin" .Values.plugin "/readyz") | indent 8 | trim }}
        args:
        - {{ printf "--kubelet-dir=%s" $kubeletDir | quote }}
        - --cdi-dir=/cdi
        {{- if .Values.enableMIG }}
        - --enable-mig
        {{- end }}
        {{- if $emulated }}
        - {{ printf "--emulated-gpus=%s" (join "," $emulated) | quote }}
        {{- if $models }}
        - --emulated-models=/models/models.yaml
        {{- end }}
        {{- else }}
        - --driver-root=/driver-root
        - {{ printf "--host-driver-root=%s" (clean .Values.driver.root) | quote }}
        {{- if not .Values.driver.ownDev }}
        - --dev-root=/
        {{- end }}
        {{- end }}
        env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
        # Keeps NVIDIA's container runtime from adding GPUs or a second driver.
        - {name: NVIDIA_VISIBLE_DEVICES, value: void}
        securityContext:
          runAsUser: 0
          readOnlyRootFilesystem: true
          {{- if $emulated }}
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          {{- else }}
          # Cutting slices takes CAP_SYS_ADMIN and the GPUs' device files.
          privileged: true
          {{- end }}
        # The kubelet is told of sockets by their paths, so those two keep theirs.
        volumeMounts:
        - {name: data, mountPath: {{ quote $dataDir }}}
        - {name: registry, mountPath: {{ quote $registryDir }}}
        - {name: cdi, mountPath: /cdi}
        {{- if $emulated }}
        - {name: emulator, mountPath: /var/run/migslice/emulator}
        {{- if $models }}
        - {name: models, mountPath: /models}
        {{- end }}
        {{- else }}
        - {name: driver, mountPath: /driver-root, readOnly: true, mountPropagation: HostToContainer}
        {{- if not .Values.driver.ownDev }}
        - {name: dev, mountPath: /dev}
        {{- end }}
        {{- end }}
      volumes:
      - {name: data, hostPath: {path: {{ quote $dataDir }}, type: DirectoryOrCreate}}
      - {name: registry, hostPath: {path: {{ quote $registryDir }}, type: Directory}}
      - {name: cdi, hostPath: {path: {{ quote .Values.cdiDir }}, type: DirectoryOrCreate}}
      {{- if $emulated }}
      # Like real slices, emulated ones outlive the plugin but not a reboot.
      - {name: emulator, hostPath: {path: /var/run/migslice/emulator, type: DirectoryOrCreate}}
      {{- if $models }}
      - {name: models, configMap: {name: {{ $modelsName }}}}
      {{- end }}
      {{- else }}
      - {name: driver, hostPath: {path: {{ quote .Values.driver.root }}, type: DirectoryOrCreate}}
      {{- if not .Values.driver.ownDev }}
      - {name: dev, hostPath: {path: /dev, type: Directory}}
      {{- end }}
      {{- end }}
