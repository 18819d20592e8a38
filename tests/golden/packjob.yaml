name: fine "tune" $(x) $$(y)
command: python train.py --label 'two words'
resources: {cpus: 4, memory: 16G, gpus: 1, gpu_memory: 10G, gpu_capability: "6.2", gpu_type: T4, time: 3h}
mounts: [/scratch/image net:/data:ro]
account: robotics
priority: 100
htcondor:
  requirements: HasScratch || Cpus > 8
  attributes: {CanCheckpoint: true, Lab: vision, Folder: 'C:\new\"x"'}
  submit: {MaxJobRetirementTime: 3600}
