# Bazel, apart from environment.yml because its package links an older gRPC, protobuf and abseil.
channels:
  - conda-forge
dependencies:
  - bazel=7.7.1
  - openjdk=25.0.2
