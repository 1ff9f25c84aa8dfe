# What ./dev takes from conda-forge, where a conda client is present.
channels: [conda-forge]
dependencies:
  - cuda-cudart-dev=13.2  # cuda.h
  - cuda-nvcc-tools=13.2  # ptxas
  - intel-opencl-rt=2026.2  # the benchmark's peer; proprietary, and never shipped
