# A GPU that does not exist, with a grid of six slots.
- id: Six-Slot
  productName: Example GPU 48GB
  architecture: Blackwell
  computeCapability: [10, 0]
  memoryMiB: 49152
  engines: {decoders: 6}
  profiles:
  - {name: 1g.6gb, index: 0, id: 19, computeSlices: 1, memoryMiB: 6016, multiprocessors: 16, copyEngines: 1,
     engines: {decoders: 1}, maxInstances: 6, size: 1, starts: [0, 1, 2, 3, 4, 5]}
  - {name: 3g.24gb, index: 2, id: 14, computeSlices: 3, memoryMiB: 24064, multiprocessors: 48, copyEngines: 3,
     engines: {decoders: 3}, maxInstances: 2, size: 3, starts: [0, 3]}
  - {name: 6g.48gb, index: 6, id: 0, computeSlices: 6, memoryMiB: 48128, multiprocessors: 96, copyEngines: 6,
     engines: {decoders: 6}, maxInstances: 1, size: 6, starts: [0]}
