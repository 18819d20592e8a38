channels: [conda-forge]
dependencies:
  - python=3.11
  - pytorch=2.13.0=cpu_generic*
