# The nginx of test_proxies.py.
channels:
  - conda-forge
dependencies:
  - nginx=1.31.1
