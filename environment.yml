# The compilers and libraries. tools/bazel installs them.
# gRPC, protobuf and abseil move together.
channels:
  - conda-forge
dependencies:
  - gcc_linux-64=14.4.0
  - gxx_linux-64=14.4.0
  - binutils_linux-64=2.46.1
  - mold=2.40.4
  - sysroot_linux-64=2.34
  - libgcc=16.2.0
  - libstdcxx=16.2.0
  - patchelf=0.19.2
  - cuda-version=13.0
  - cuda-nvcc=13.0.88
  - cuda-cudart-static=13.0.96
  - libgrpc=1.83.1
  - libprotobuf=7.35.1
  - libabseil=20260526.0
  - prometheus-cpp=1.3.0
  - openssl=3.6.5
  - gtest=1.17.0
  - gmock=1.17.0
  - yaml-cpp=0.8.0
  - cli11=2.7.2
  - libboost-headers=1.91.0
  - nlohmann_json=3.12.0
  - libjemalloc=5.3.1
