scheduler: htcondor
registry: registry.example.org/alex
mounts: [/home]
htcondor:
  mount_variable: mount
  requirements: OpSysMajorVer > 7
  attributes:
    GPUMem: "{{gpu_memory_mib}}"
    JobRunTime: "{{time_s // 3600}}"
