# What deploy/test runs.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytest=9.1.1
  - pyyaml=6.0.3
  - openssl=3.6.5
  - curl=8.23.0
  - kubernetes-helm=4.2.0
  - docker-compose=5.5.1
  - prometheus=2.34.0
  - buildah=1.43.0
  - netavark=1.17.2 # buildah does not start without it.
  - runc=1.4.1
