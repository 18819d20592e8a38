title: the Texas Advanced Computing Center (Vista, Lonestar6 and Stampede3)
sources:
  - https://docs.tacc.utexas.edu/hpc/vista/
  - https://docs.tacc.utexas.edu/hpc/lonestar6/
  - https://docs.tacc.utexas.edu/hpc/stampede3/
hosts: ["*.tacc.utexas.edu"]
notes:
  - A job gets whole nodes, and its queue decides the GPUs, such as gh on Vista or gpu-a100 on Lonestar6.
  - Each queue limits how many jobs you may submit. `qlimits` shows the numbers.
  - Old files on $SCRATCH are purged, so fetch your runs.
site:
  scheduler: slurm
  store: $SCRATCH/packjob
  setup:
    node: module load tacc-apptainer
  time:
    default: 12h
    max: 48h
  slurm:
    omit: [mem, mem-per-cpu, gres, gpus-per-node, gpus-per-task, tmp, export]
    max_queued: 32
