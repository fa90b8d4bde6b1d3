# Values for migslice's chart, to go with values.yaml for the GPU Operator.
driver:
  root: /run/nvidia/driver
plugin:
  nodeSelector:
    migslice.dev/plugin: "true"
