# The compiler, Bazel and every library. ./bazelw installs this, and again whenever it changes.
channels: [conda-forge]
dependencies:
  - bazel=7.7.1
  - binutils=2.46.1
  - gxx=14.4.0
  - sysroot_linux-64=2.34
  - cli11=2.7.2
  - eigen=5.0.1
  - indicators=2.3
  - libabseil=20260107.1
  - libhwy=1.4.0
  - libsqlite=3.53.4=h0c1763c_0  # A build without ICU, which would add 40 MB to what programs load.
  - libzip=1.12.1
  - nlohmann_json=3.12.0
  - xbyak=7.37
  - zlib=1.3.2
  - libvulkan-headers=1.4.341.0
  - shaderc=2026.3
  - vulkan-memory-allocator=3.3.0
  # So that Vulkan runs with no set-up: the loader, a software driver, and the validation layer.
  - libvulkan-loader=1.4.341.0
  - mesa-lavapipe=26.2.3
  - vulkan-validation-layers=1.4.341.0
  # For //:onnx. The second gives the schema, and the test cases.
  - libprotobuf=6.33.5
  - onnx=1.21.0
  # For //:lm, whose tokenizers normalise text and split it by patterns.
  - libutf8proc=2.11.3
  - pcre2=10.47
  # For reel serve.
  - cpp-httplib=0.43.2
  # For //:mpi.
  - openmpi=5.0.11
  # For //:package.
  - patchelf=0.19.2
  # Tests only.
  - gtest=1.17.0
  - rapidjson=1.1.0.post20250205
  - xtensor=0.27.1
