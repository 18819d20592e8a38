name: "fine \"tune\" $(x) #1 it's a\\b"
command: python train.py --label 'two words'
environment: {python: "3.8"}
resources:
  tasks_per_node: 2
  cpus: 3
  memory: 16G
  gpus: 1
  gpu_memory: 40G
  time: 26h30s
  queue: main
  exclusive: true
repeat: 3
account: robotics
priority: -5
slurm:
  qos: normal
  constraint: a100|t4
  reservation: course
  stages:
    sbatch: {options: --hold --comment 'two words'}
    srun: {options: --cpu-bind=none}
    command: {wrap: nsys profile}
