scheduler: slurm
ssh: alex@login.example.org
ssh_options: -p 2222
runtime: apptainer
store: /scratch/alex/packjob
cache: /scratch/alex/cache
account: robotics
queue: gpu
env: {NCCL_DEBUG: WARN}
pass_env: [NCCL_*]
gpu_types: {a100: {capability: "8.0", memory: 80G, driver: "550", feature: ampere}}
slurm: {qos: long, stages: {srun: {options: --mpi=pmix}}}
