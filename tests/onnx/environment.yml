# PyTorch's exporters, ONNX's checker and ONNX Runtime. Building and testing need none of it.
channels: [conda-forge]
dependencies:
  - pytorch=2.10.0=cpu_mkl*
  - onnx=1.21.0
  - onnxruntime=1.24.2=*cpu
  - onnxscript=0.5.6
  - safetensors
