# The real Vault, and clients of it. For tests only: they are never shipped.
channels:
  - conda-forge
dependencies:
  - cosign=3.0.4
  - go-sops=3.13.1
  - vault=2.0.1
  # For tests/vault/jars. The JDK is bazel.yml's, so it is downloaded once.
  - maven=3.9.16
  - openjdk=25.0.2
