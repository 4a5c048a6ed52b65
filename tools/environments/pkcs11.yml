# For its header of PKCS#11's types and constants.
channels:
  - conda-forge
dependencies:
  - p11-kit=0.26.5
