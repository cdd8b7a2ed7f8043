# For make_event.py. TensorBoard needs another Abseil than the PyTorch of environment.yml does.
channels: [conda-forge]
dependencies:
  - tensorboard=2.20.0
