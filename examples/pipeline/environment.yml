channels: [conda-forge]
dependencies:
  - python=3.11
  - pytorch=2.13.0=cpu_generic*  # for a GPU, write pytorch-gpu=2.13.0
  - transformers=5.17.0
