# The linters of .ci/run, and the build tools that it tries the package with.
channels: [conda-forge]
dependencies:
  - buildifier=8.5.1
  - clang-tools=22.1.0
  - clang=22.1.0
  - cmake=4
  - mypy=2.3.0
  - ninja=1
  - pkg-config=0.29.2
  - ruff=0.16.9
  - shellcheck=0.11.0
