name: "fine tune [1-9] $(x) #1"
command: python train.py --label 'two words'
resources:
  nodes: 2
  tasks_per_node: 2
  cpus: 3
  memory: 16G
  disk: 20G
  gpus: 2
  gpu_type: TeslaV100
  gpu_memory: 16G
  time: 26h30s
  queue: gpu
  exclusive: true
repeat: 3
retries: 1
account: robotics
lsf:
  select: hname != "old-1"
  host_group: rack1 rack2
  options: -G vision -gpu mode=exclusive_process -Jd "it's a test"
