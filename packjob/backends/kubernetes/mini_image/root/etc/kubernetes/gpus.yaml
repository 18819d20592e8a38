# Stand-in GPUs, as NVIDIA's device plugin and feature discovery would show them. No device appears.
metadata:
  labels:
    nvidia.com/gpu.present: "true"
    nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    nvidia.com/gpu.family: ampere
    nvidia.com/gpu.count: "2"
    nvidia.com/gpu.replicas: "1"
    nvidia.com/gpu.memory: "81920"
    nvidia.com/gpu.compute.major: "8"
    nvidia.com/gpu.compute.minor: "0"
    nvidia.com/cuda.driver.major: "595"
    nvidia.com/cuda.driver.minor: "45"
    nvidia.com/cuda.driver.rev: "04"
    nvidia.com/cuda.driver-version.major: "595"
    nvidia.com/cuda.driver-version.minor: "45"
    nvidia.com/cuda.driver-version.revision: "04"
    nvidia.com/cuda.driver-version.full: 595.45.04
status:
  capacity: {nvidia.com/gpu: "2"}
  allocatable: {nvidia.com/gpu: "2"}
