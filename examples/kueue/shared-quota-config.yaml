# An addition to Kueue's configuration that charges two profiles to one quota, in
# sevenths of a GPU. Transformations apply to Jobs. A plain pod is charged 1 for each
# slice of a mapped class, so only the 1g is mapped.
featureGates:
  DynamicResourceAllocation: true
resources:
  transformations:
  - {input: nvidia.com/mig-1g.5gb, strategy: Replace, outputs: {example.com/slices: 1}}
  - {input: nvidia.com/mig-7g.40gb, strategy: Replace, outputs: {example.com/slices: 7}}
  deviceClassMappings:
  - {name: example.com/slices, deviceClassNames: [1g.5gb.migslice.dev]}
