# GPU models that the emulator knows. The figures are from NVIDIA's MIG user guide
# and from nvidia-smi output that others have published; each model credits its
# sources. `index` is NVML's GPU_INSTANCE_PROFILE_* value, and `id` the profile ID
# that nvidia-smi prints.

- id: A30-24GB
  # https://docs.nvidia.com/datacenter/tesla/mig-user-guide/supported-mig-profiles.html
  # https://github.com/NVIDIA/mig-parted/blob/bd7160f43f16462eeb21e1eda5e67b5b6b03fd7d/deployments/systemd/config-default.yaml
  productName: NVIDIA A30
  architecture: Ampere
  computeCapability: [8, 0]
  memoryMiB: 24576
  engines: {decoders: 4, encoders: 0, jpeg: 1, ofa: 1}
  profiles:
  - {name: 1g.6gb, index: 0, id: 14, computeSlices: 1, memoryMiB: 5952, multiprocessors: 14, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 4, size: 1, starts: [0, 1, 2, 3]}
  - {name: 1g.6gb+me, index: 7, id: 21, computeSlices: 1, memoryMiB: 5952, multiprocessors: 14, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 1}, maxInstances: 1, size: 1, starts: [0, 1, 2, 3]}
  - {name: 2g.12gb, index: 1, id: 5, computeSlices: 2, memoryMiB: 11968, multiprocessors: 28, copyEngines: 2,
     engines: {decoders: 2, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 2, size: 2, starts: [0, 2]}
  - {name: 2g.12gb+me, index: 8, id: 6, computeSlices: 2, memoryMiB: 11968, multiprocessors: 28, copyEngines: 2,
     engines: {decoders: 2, encoders: 0, jpeg: 1, ofa: 1}, maxInstances: 1, size: 2, starts: [0, 2]}
  - {name: 4g.24gb, index: 3, id: 0, computeSlices: 4, memoryMiB: 24000, multiprocessors: 56, copyEngines: 4,
     engines: {decoders: 4, encoders: 0, jpeg: 1, ofa: 1}, maxInstances: 1, size: 4, starts: [0]}

- id: A100-40GB
  # https://docs.nvidia.com/datacenter/tesla/mig-user-guide/getting-started-with-mig.html
  # https://docs.nvidia.com/datacenter/tesla/mig-user-guide/supported-mig-profiles.html
  # https://github.com/NVIDIA/mig-parted/blob/bd7160f43f16462eeb21e1eda5e67b5b6b03fd7d/deployments/systemd/config-default.yaml
  # https://github.com/NVIDIA/k8s-test-infra/tree/3b2b865d91b1844baa9feeca2820d2fab65414c7/tests/e2e/go/assertions/nvidiasmi/testdata/hardware
  productName: NVIDIA A100-SXM4-40GB
  architecture: Ampere
  computeCapability: [8, 0]
  memoryMiB: 40960
  engines: {decoders: 5, encoders: 0, jpeg: 1, ofa: 1}
  profiles:
  - {name: 1g.5gb, index: 0, id: 19, computeSlices: 1, memoryMiB: 4864, multiprocessors: 14, copyEngines: 1,
     engines: {decoders: 0, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 7, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.5gb+me, index: 7, id: 20, computeSlices: 1, memoryMiB: 4864, multiprocessors: 14, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 1}, maxInstances: 1, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.10gb, index: 9, id: 15, computeSlices: 1, memoryMiB: 9856, multiprocessors: 14, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 4, size: 2, starts: [0, 2, 4, 6]}
  - {name: 2g.10gb, index: 1, id: 14, computeSlices: 2, memoryMiB: 9856, multiprocessors: 28, copyEngines: 2,
     engines: {decoders: 1, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 3, size: 2, starts: [0, 2, 4]}
  - {name: 3g.20gb, index: 2, id: 9, computeSlices: 3, memoryMiB: 19968, multiprocessors: 42, copyEngines: 3,
     engines: {decoders: 2, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 2, size: 4, starts: [0, 4]}
  - {name: 4g.20gb, index: 3, id: 5, computeSlices: 4, memoryMiB: 19968, multiprocessors: 56, copyEngines: 4,
     engines: {decoders: 2, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 1, size: 4, starts: [0]}
  - {name: 7g.40gb, index: 4, id: 0, computeSlices: 7, memoryMiB: 40192, multiprocessors: 98, copyEngines: 7,
     engines: {decoders: 5, encoders: 0, jpeg: 1, ofa: 1}, maxInstances: 1, size: 8, starts: [0]}

- id: A100-80GB
  # https://docs.nvidia.com/datacenter/tesla/mig-user-guide/supported-mig-profiles.html
  # https://github.com/NVIDIA/mig-parted/blob/bd7160f43f16462eeb21e1eda5e67b5b6b03fd7d/deployments/systemd/config-default.yaml
  productName: NVIDIA A100-SXM4-80GB
  architecture: Ampere
  computeCapability: [8, 0]
  memoryMiB: 81920
  engines: {decoders: 5, encoders: 0, jpeg: 1, ofa: 1}
  profiles:
  - {name: 1g.10gb, index: 0, id: 19, computeSlices: 1, memoryMiB: 9728, multiprocessors: 14, copyEngines: 1,
     engines: {decoders: 0, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 7, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.10gb+me, index: 7, id: 20, computeSlices: 1, memoryMiB: 9728, multiprocessors: 14, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 1}, maxInstances: 1, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.20gb, index: 9, id: 15, computeSlices: 1, memoryMiB: 19968, multiprocessors: 14, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 4, size: 2, starts: [0, 2, 4, 6]}
  - {name: 2g.20gb, index: 1, id: 14, computeSlices: 2, memoryMiB: 19968, multiprocessors: 28, copyEngines: 2,
     engines: {decoders: 1, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 3, size: 2, starts: [0, 2, 4]}
  - {name: 3g.40gb, index: 2, id: 9, computeSlices: 3, memoryMiB: 40192, multiprocessors: 42, copyEngines: 3,
     engines: {decoders: 2, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 2, size: 4, starts: [0, 4]}
  - {name: 4g.40gb, index: 3, id: 5, computeSlices: 4, memoryMiB: 40192, multiprocessors: 56, copyEngines: 4,
     engines: {decoders: 2, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 1, size: 4, starts: [0]}
  - {name: 7g.80gb, index: 4, id: 0, computeSlices: 7, memoryMiB: 80896, multiprocessors: 98, copyEngines: 7,
     engines: {decoders: 5, encoders: 0, jpeg: 1, ofa: 1}, maxInstances: 1, size: 8, starts: [0]}

- id: H100-80GB-SXM
  # https://jbarrow.ai/field_notes/nvidia-mig/
  # https://docs.nvidia.com/datacenter/tesla/mig-user-guide/supported-mig-profiles.html
  # https://github.com/NVIDIA/k8s-test-infra/tree/3b2b865d91b1844baa9feeca2820d2fab65414c7/tests/e2e/go/assertions/nvidiasmi/testdata/hardware
  productName: NVIDIA H100 80GB HBM3
  architecture: Hopper
  computeCapability: [9, 0]
  memoryMiB: 81559
  engines: {decoders: 7, encoders: 0, jpeg: 7, ofa: 1}
  profiles:
  - {name: 1g.10gb, index: 0, id: 19, computeSlices: 1, memoryMiB: 9984, multiprocessors: 16, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 0}, maxInstances: 7, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.10gb+me, index: 7, id: 20, computeSlices: 1, memoryMiB: 9984, multiprocessors: 16, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 1}, maxInstances: 1, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.20gb, index: 9, id: 15, computeSlices: 1, memoryMiB: 20096, multiprocessors: 26, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 0}, maxInstances: 4, size: 2, starts: [0, 2, 4, 6]}
  - {name: 2g.20gb, index: 1, id: 14, computeSlices: 2, memoryMiB: 20096, multiprocessors: 32, copyEngines: 2,
     engines: {decoders: 2, encoders: 0, jpeg: 2, ofa: 0}, maxInstances: 3, size: 2, starts: [0, 2, 4]}
  - {name: 3g.40gb, index: 2, id: 9, computeSlices: 3, memoryMiB: 40448, multiprocessors: 60, copyEngines: 3,
     engines: {decoders: 3, encoders: 0, jpeg: 3, ofa: 0}, maxInstances: 2, size: 4, starts: [0, 4]}
  - {name: 4g.40gb, index: 3, id: 5, computeSlices: 4, memoryMiB: 40448, multiprocessors: 64, copyEngines: 4,
     engines: {decoders: 4, encoders: 0, jpeg: 4, ofa: 0}, maxInstances: 1, size: 4, starts: [0]}
  - {name: 7g.80gb, index: 4, id: 0, computeSlices: 7, memoryMiB: 81152, multiprocessors: 132, copyEngines: 8,
     engines: {decoders: 7, encoders: 0, jpeg: 7, ofa: 1}, maxInstances: 1, size: 8, starts: [0]}

- id: H100-80GB-PCIe
  # https://docs.nvidia.com/datacenter/tesla/mig-user-guide/supported-mig-profiles.html
  # https://github.com/kubernetes-sigs/dra-driver-nvidia-gpu/pull/1018
  productName: NVIDIA H100 PCIe
  architecture: Hopper
  computeCapability: [9, 0]
  memoryMiB: 81559
  engines: {decoders: 7, encoders: 0, jpeg: 7, ofa: 1}
  profiles:
  - {name: 1g.10gb, index: 0, id: 19, computeSlices: 1, memoryMiB: 9984, multiprocessors: 14, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 0}, maxInstances: 7, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.10gb+me, index: 7, id: 20, computeSlices: 1, memoryMiB: 9984, multiprocessors: 14, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 1}, maxInstances: 1, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.20gb, index: 9, id: 15, computeSlices: 1, memoryMiB: 20096, multiprocessors: 14, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 0}, maxInstances: 4, size: 2, starts: [0, 2, 4, 6]}
  - {name: 2g.20gb, index: 1, id: 14, computeSlices: 2, memoryMiB: 20096, multiprocessors: 30, copyEngines: 2,
     engines: {decoders: 2, encoders: 0, jpeg: 2, ofa: 0}, maxInstances: 3, size: 2, starts: [0, 2, 4]}
  - {name: 3g.40gb, index: 2, id: 9, computeSlices: 3, memoryMiB: 40448, multiprocessors: 46, copyEngines: 3,
     engines: {decoders: 3, encoders: 0, jpeg: 3, ofa: 0}, maxInstances: 2, size: 4, starts: [0, 4]}
  - {name: 4g.40gb, index: 3, id: 5, computeSlices: 4, memoryMiB: 40448, multiprocessors: 62, copyEngines: 4,
     engines: {decoders: 4, encoders: 0, jpeg: 4, ofa: 0}, maxInstances: 1, size: 4, starts: [0]}
  - {name: 7g.80gb, index: 4, id: 0, computeSlices: 7, memoryMiB: 81152, multiprocessors: 114, copyEngines: 8,
     engines: {decoders: 7, encoders: 0, jpeg: 7, ofa: 1}, maxInstances: 1, size: 8, starts: [0]}

- id: H100-NVL-94GB
  # https://github.com/NVIDIA/gpu-operator/pull/903
  # https://github.com/NVIDIA/mig-parted/pull/101
  # https://docs.nvidia.com/datacenter/tesla/mig-user-guide/supported-mig-profiles.html
  # https://github.com/NVIDIA/mig-parted/blob/bd7160f43f16462eeb21e1eda5e67b5b6b03fd7d/deployments/systemd/config-default.yaml
  productName: NVIDIA H100 NVL
  architecture: Hopper
  computeCapability: [9, 0]
  memoryMiB: 95830
  engines: {decoders: 7, encoders: 0, jpeg: 7, ofa: 1}
  profiles:
  - {name: 1g.12gb, index: 0, id: 19, computeSlices: 1, memoryMiB: 11008, multiprocessors: 16, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 0}, maxInstances: 7, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.12gb+me, index: 7, id: 20, computeSlices: 1, memoryMiB: 11008, multiprocessors: 16, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 1}, maxInstances: 1, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.24gb, index: 9, id: 15, computeSlices: 1, memoryMiB: 22144, multiprocessors: 26, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 0}, maxInstances: 4, size: 2, starts: [0, 2, 4, 6]}
  - {name: 2g.24gb, index: 1, id: 14, computeSlices: 2, memoryMiB: 22144, multiprocessors: 32, copyEngines: 2,
     engines: {decoders: 2, encoders: 0, jpeg: 2, ofa: 0}, maxInstances: 3, size: 2, starts: [0, 2, 4]}
  - {name: 3g.47gb, index: 2, id: 9, computeSlices: 3, memoryMiB: 47488, multiprocessors: 60, copyEngines: 3,
     engines: {decoders: 3, encoders: 0, jpeg: 3, ofa: 0}, maxInstances: 2, size: 4, starts: [0, 4]}
  - {name: 4g.47gb, index: 3, id: 5, computeSlices: 4, memoryMiB: 47488, multiprocessors: 64, copyEngines: 4,
     engines: {decoders: 4, encoders: 0, jpeg: 4, ofa: 0}, maxInstances: 1, size: 4, starts: [0]}
  - {name: 7g.94gb, index: 4, id: 0, computeSlices: 7, memoryMiB: 95360, multiprocessors: 132, copyEngines: 8,
     engines: {decoders: 7, encoders: 0, jpeg: 7, ofa: 1}, maxInstances: 1, size: 8, starts: [0]}

- id: GH200-96GB
  # https://docs.nvidia.com/datacenter/tesla/mig-user-guide/supported-mig-profiles.html
  # https://github.com/NVIDIA/mig-parted/blob/bd7160f43f16462eeb21e1eda5e67b5b6b03fd7d/deployments/systemd/config-default.yaml
  productName: NVIDIA GH200 480GB
  architecture: Hopper
  computeCapability: [9, 0]
  memoryMiB: 97871
  engines: {decoders: 7, encoders: 0, jpeg: 7, ofa: 1}
  profiles:
  - {name: 1g.12gb, index: 0, id: 19, computeSlices: 1, memoryMiB: 11264, multiprocessors: 16, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 0}, maxInstances: 7, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.12gb+me, index: 7, id: 20, computeSlices: 1, memoryMiB: 11264, multiprocessors: 16, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 1}, maxInstances: 1, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.24gb, index: 9, id: 15, computeSlices: 1, memoryMiB: 23552, multiprocessors: 26, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 0}, maxInstances: 4, size: 2, starts: [0, 2, 4, 6]}
  - {name: 2g.24gb, index: 1, id: 14, computeSlices: 2, memoryMiB: 23552, multiprocessors: 32, copyEngines: 2,
     engines: {decoders: 2, encoders: 0, jpeg: 2, ofa: 0}, maxInstances: 3, size: 2, starts: [0, 2, 4]}
  - {name: 3g.48gb, index: 2, id: 9, computeSlices: 3, memoryMiB: 47616, multiprocessors: 60, copyEngines: 3,
     engines: {decoders: 3, encoders: 0, jpeg: 3, ofa: 0}, maxInstances: 2, size: 4, starts: [0, 4]}
  - {name: 4g.48gb, index: 3, id: 5, computeSlices: 4, memoryMiB: 47616, multiprocessors: 64, copyEngines: 4,
     engines: {decoders: 4, encoders: 0, jpeg: 4, ofa: 0}, maxInstances: 1, size: 4, starts: [0]}
  - {name: 7g.96gb, index: 4, id: 0, computeSlices: 7, memoryMiB: 95232, multiprocessors: 132, copyEngines: 8,
     engines: {decoders: 7, encoders: 0, jpeg: 7, ofa: 1}, maxInstances: 1, size: 8, starts: [0]}

- id: H200-141GB
  # https://github.com/NVIDIA/mig-parted/issues/120
  # https://docs.nvidia.com/datacenter/tesla/mig-user-guide/supported-mig-profiles.html
  # https://github.com/NVIDIA/mig-parted/blob/bd7160f43f16462eeb21e1eda5e67b5b6b03fd7d/deployments/systemd/config-default.yaml
  productName: NVIDIA H200
  architecture: Hopper
  computeCapability: [9, 0]
  memoryMiB: 143771
  engines: {decoders: 7, encoders: 0, jpeg: 7, ofa: 1}
  profiles:
  - {name: 1g.18gb, index: 0, id: 19, computeSlices: 1, memoryMiB: 16384, multiprocessors: 16, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 0}, maxInstances: 7, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.18gb+me, index: 7, id: 20, computeSlices: 1, memoryMiB: 16384, multiprocessors: 16, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 1}, maxInstances: 1, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.35gb, index: 9, id: 15, computeSlices: 1, memoryMiB: 33024, multiprocessors: 26, copyEngines: 1,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 0}, maxInstances: 4, size: 2, starts: [0, 2, 4, 6]}
  - {name: 2g.35gb, index: 1, id: 14, computeSlices: 2, memoryMiB: 33024, multiprocessors: 32, copyEngines: 2,
     engines: {decoders: 2, encoders: 0, jpeg: 2, ofa: 0}, maxInstances: 3, size: 2, starts: [0, 2, 4]}
  - {name: 3g.71gb, index: 2, id: 9, computeSlices: 3, memoryMiB: 71168, multiprocessors: 60, copyEngines: 3,
     engines: {decoders: 3, encoders: 0, jpeg: 3, ofa: 0}, maxInstances: 2, size: 4, starts: [0, 4]}
  - {name: 4g.71gb, index: 3, id: 5, computeSlices: 4, memoryMiB: 71168, multiprocessors: 64, copyEngines: 4,
     engines: {decoders: 4, encoders: 0, jpeg: 4, ofa: 0}, maxInstances: 1, size: 4, starts: [0]}
  - {name: 7g.141gb, index: 4, id: 0, computeSlices: 7, memoryMiB: 143104, multiprocessors: 132, copyEngines: 8,
     engines: {decoders: 7, encoders: 0, jpeg: 7, ofa: 1}, maxInstances: 1, size: 8, starts: [0]}

- id: GB200-186GB
  # https://github.com/NVIDIA/mig-parted/issues/227
  # https://github.com/NVIDIA/mig-parted/blob/bd7160f43f16462eeb21e1eda5e67b5b6b03fd7d/deployments/systemd/config-default.yaml
  # https://github.com/NVIDIA/k8s-test-infra/tree/3b2b865d91b1844baa9feeca2820d2fab65414c7/tests/e2e/go/assertions/nvidiasmi/testdata/hardware
  productName: NVIDIA GB200
  architecture: Blackwell
  computeCapability: [10, 0]
  memoryMiB: 189471
  engines: {decoders: 7, encoders: 0, jpeg: 7, ofa: 2}
  profiles:
  - {name: 1g.23gb, index: 0, id: 19, computeSlices: 1, memoryMiB: 22528, multiprocessors: 18, copyEngines: 2,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 0}, maxInstances: 7, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.23gb+me, index: 7, id: 20, computeSlices: 1, memoryMiB: 22528, multiprocessors: 18, copyEngines: 2,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 1}, maxInstances: 1, size: 1, starts: [0, 1, 2, 3, 4, 5, 6]}
  - {name: 1g.47gb, index: 9, id: 15, computeSlices: 1, memoryMiB: 46592, multiprocessors: 32, copyEngines: 2,
     engines: {decoders: 1, encoders: 0, jpeg: 1, ofa: 0}, maxInstances: 4, size: 2, starts: [0, 2, 4, 6]}
  - {name: 2g.47gb, index: 1, id: 14, computeSlices: 2, memoryMiB: 46592, multiprocessors: 38, copyEngines: 4,
     engines: {decoders: 2, encoders: 0, jpeg: 2, ofa: 0}, maxInstances: 3, size: 2, starts: [0, 2, 4]}
  - {name: 3g.93gb, index: 2, id: 9, computeSlices: 3, memoryMiB: 93696, multiprocessors: 72, copyEngines: 6,
     engines: {decoders: 3, encoders: 0, jpeg: 3, ofa: 0}, maxInstances: 2, size: 4, starts: [0, 4]}
  - {name: 4g.93gb, index: 3, id: 5, computeSlices: 4, memoryMiB: 93696, multiprocessors: 76, copyEngines: 8,
     engines: {decoders: 4, encoders: 0, jpeg: 4, ofa: 1}, maxInstances: 1, size: 4, starts: [0]}
  - {name: 7g.186gb, index: 4, id: 0, computeSlices: 7, memoryMiB: 188416, multiprocessors: 152, copyEngines: 16,
     engines: {decoders: 7, encoders: 0, jpeg: 7, ofa: 2}, maxInstances: 1, size: 8, starts: [0]}

- id: RTX-PRO-6000-Blackwell-96GB
  # https://github.com/GoogleCloudPlatform/container-engine-accelerators/pull/564
  # https://github.com/bottlerocket-os/bottlerocket-kernel-kit/pull/300
  # https://github.com/bigstack-oss/cubecos/issues/312
  # https://docs.nvidia.com/datacenter/tesla/mig-user-guide/supported-mig-profiles.html
  productName: NVIDIA RTX PRO 6000 Blackwell Server Edition
  architecture: Blackwell
  computeCapability: [12, 0]
  memoryMiB: 97887
  engines: {decoders: 4, encoders: 4, jpeg: 4, ofa: 1}
  profiles:
  - {name: 1g.24gb, index: 0, id: 14, computeSlices: 1, memoryMiB: 24192, multiprocessors: 46, copyEngines: 1,
     engines: {decoders: 1, encoders: 1, jpeg: 1, ofa: 0}, maxInstances: 4, size: 3, starts: [0, 3, 6, 9]}
  - {name: 1g.24gb+me, index: 7, id: 21, computeSlices: 1, memoryMiB: 24192, multiprocessors: 46, copyEngines: 1,
     engines: {decoders: 1, encoders: 1, jpeg: 1, ofa: 1}, maxInstances: 1, size: 3, starts: [0, 3, 6, 9]}
  - {name: 1g.24gb+gfx, index: 10, id: 47, computeSlices: 1, memoryMiB: 24192, multiprocessors: 46, copyEngines: 1,
     engines: {decoders: 1, encoders: 1, jpeg: 1, ofa: 0}, maxInstances: 4, size: 3, starts: [0, 3, 6, 9]}
  - {name: 1g.24gb+me.all, index: 15, id: 65, computeSlices: 1, memoryMiB: 24192, multiprocessors: 46, copyEngines: 1,
     engines: {decoders: 4, encoders: 4, jpeg: 4, ofa: 1}, maxInstances: 1, size: 3, starts: [0, 3, 6, 9]}
  - {name: 1g.24gb-me, index: 13, id: 67, computeSlices: 1, memoryMiB: 24192, multiprocessors: 46, copyEngines: 1,
     engines: {decoders: 0, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 4, size: 3, starts: [0, 3, 6, 9]}
  - {name: 2g.48gb, index: 1, id: 5, computeSlices: 2, memoryMiB: 48512, multiprocessors: 94, copyEngines: 2,
     engines: {decoders: 2, encoders: 2, jpeg: 2, ofa: 0}, maxInstances: 2, size: 6, starts: [0, 6]}
  - {name: 2g.48gb+gfx, index: 11, id: 35, computeSlices: 2, memoryMiB: 48512, multiprocessors: 94, copyEngines: 2,
     engines: {decoders: 2, encoders: 2, jpeg: 2, ofa: 0}, maxInstances: 2, size: 6, starts: [0, 6]}
  - {name: 2g.48gb+me.all, index: 16, id: 64, computeSlices: 2, memoryMiB: 48512, multiprocessors: 94, copyEngines: 2,
     engines: {decoders: 4, encoders: 4, jpeg: 4, ofa: 1}, maxInstances: 1, size: 6, starts: [0, 6]}
  - {name: 2g.48gb-me, index: 14, id: 66, computeSlices: 2, memoryMiB: 48512, multiprocessors: 94, copyEngines: 2,
     engines: {decoders: 0, encoders: 0, jpeg: 0, ofa: 0}, maxInstances: 2, size: 6, starts: [0, 6]}
  - {name: 4g.96gb, index: 3, id: 0, computeSlices: 4, memoryMiB: 97408, multiprocessors: 188, copyEngines: 4,
     engines: {decoders: 4, encoders: 4, jpeg: 4, ofa: 1}, maxInstances: 1, size: 12, starts: [0]}
  - {name: 4g.96gb+gfx, index: 12, id: 32, computeSlices: 4, memoryMiB: 97408, multiprocessors: 188, copyEngines: 4,
     engines: {decoders: 4, encoders: 4, jpeg: 4, ofa: 1}, maxInstances: 1, size: 12, starts: [0]}
