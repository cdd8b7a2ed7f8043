# The compiler of ./run, since libFuzzer needs Clang. Its C++ library is that of the toolchain.
channels: [conda-forge]
dependencies:
  - clangxx=22.1.0
  - compiler-rt=22.1.0
  - gxx=14.4.0
  - llvm-tools=22.1.0
  - sysroot_linux-64=2.34
