# The linters of .ci/run.
channels: [conda-forge]
dependencies:
  - buildifier=8.5.1
  - clang-tools=22.1.0
  - clang=22.1.0
  - mypy=2.3.0
  - ruff=0.16.9
  - shellcheck=0.11.0
