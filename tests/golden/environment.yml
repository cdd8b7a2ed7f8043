# What makes the golden files. Building and testing need none of it.
channels: [conda-forge]
dependencies:
  - pytorch=2.14.1=cpu_mkl*
  - numpy
  - safetensors
