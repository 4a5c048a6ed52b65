# A Python that can call gRPC, for black-box checks of the server.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - cryptography=50.0.2
  - grpcio=1.83.1
