# What makes the golden files of this folder. Building and testing need none of it.
channels: [conda-forge]
dependencies:
  - gguf=0.17.1
  - llama.cpp=9222=cpu*
  - pytorch=2.14.1=cpu_mkl*
  - tokenizers=0.22.2
  - transformers=5.9.0
