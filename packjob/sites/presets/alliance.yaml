title: the Digital Research Alliance of Canada
sources:
  - https://docs.alliancecan.ca/wiki/Running_jobs
  - https://docs.alliancecan.ca/wiki/Using_node-local_storage
hosts: ["*.alliancecan.ca", "*.computecanada.ca", "*.calculquebec.ca"]
notes:
  - If you have several accounts, set `account`. packjob does not pass SBATCH_ACCOUNT on.
  - The scheduler chooses the partition.
  - On Trillium $SLURM_TMPDIR is memory, and the image counts against the job's.
  - Old files on $SCRATCH are purged, so fetch your runs.
site:
  scheduler: slurm
  store: $SCRATCH/packjob
  node_cache: $SLURM_TMPDIR
  queue: ~
  time:
    default: 12h
    max: 7d
  slurm:
    max_queued: 1000
suggested:
  account: def-supervisor
