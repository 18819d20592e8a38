title: NERSC Perlmutter
sources:
  - https://docs.nersc.gov/jobs/policy/
hosts: ["*.nersc.gov"]
notes:
  - The default QOS is debug. A job in regular is charged for whole nodes.
  - That a job needs a constraint and no partition is taken from users' public scripts.
  - Old files on $SCRATCH are purged, so fetch your runs.
site:
  scheduler: slurm
  store: $SCRATCH/packjob
  queue: ~
  time:
    default: 12h
  slurm:
    qos: regular
    constraint: "{{ 'gpu' if gpus else 'cpu' }}"
