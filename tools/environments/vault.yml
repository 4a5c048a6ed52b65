# The real Vault, and a client of it. For tests only: they are never shipped.
channels:
  - conda-forge
dependencies:
  - cosign=3.0.4
  - vault=2.0.1
