# The control plane that tests/agent and deploy/test run on loopback.
channels:
  - conda-forge
dependencies:
  - kubernetes-server=1.34.3
  - kubernetes-client=1.34.3
  - etcd=3.4.16
