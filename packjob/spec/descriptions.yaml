# What an editor shows for each key, by the model that has it.

versions.Versioned:
  version: The number of the file's format; 1 if left out. An older packjob refuses a higher one.

commands.Launch:
  command: What to run, as one or more lines or a list of words. X.py means python X.py. The first line that fails fails the job.
  shell: Whether bash runs the command, for pipes and redirections. A failure inside a pipe fails the job.
  env: Environment variables for the job.

project_file.JobTable:
  name: The job's name; the folder's name if left out.
  vars: Variables for {{name}}, with their defaults. One that is null must be given with --var.
  environment: The packages and base of the image.
  resources: What the job asks the scheduler for.
  inputs: Data to send once, by hash. Each is a path, step:NAME/PATH, run:RUN/PATH, hf://ORG/NAME or a URL.
  outputs: Patterns, as in .gitignore, for the files to keep; every file made or changed if left out.
  checkpoint: The paths that are kept from one attempt to the next.
  retries: How often a job that fails is started again.
  grace: The time from SIGTERM to SIGKILL, such as 2m; 60s if left out.
  secrets: The names of variables that are taken from your shell, and kept out of every record.
  mounts: Folders that are on the cluster already, each as SOURCE[:TARGET][:ro].
  account: The account or accounting group to charge.
  priority: The job's priority, as a whole number.
  repeat: How many times each unit runs its command, in one allocation.
  sweep: Variables with lists of values, for a unit with each combination; or a list of such rows.
  at_once: The maximum number of units that run at a time.
  samples: How many values to draw from each distribution of the sweep.
  roles: In place of command, the parts that run together and find each other, by name.
  deadline: The time within which all replicas of a unit's roles must start, such as 30m.
  sites: Settings that apply on one site only, by its name; local stands for no site.
  metrics: Regular expressions for stdout by name, each with one group around the number.

project_file.ProjectFile:
  steps: Jobs that depend on each other, by name. The other keys of the file are their defaults.

project_file.StepTable:
  code: The files that the step gets, such as [train.py, lib/]; the whole snapshot if left out.
  after: Steps that must be done first, besides those whose files it takes.
  best: Take the files of one unit of a swept step, chosen by a metric.
  reuse: true reuses a result even though the step has mounts, and false never reuses one.

project_file.BestTable:
  step: The swept step to choose from.
  max: The metric whose highest value wins.
  min: The metric whose lowest value wins.

sweep:
  command: Replaces the command for this row; only in a list of rows.
  env: A table overrides the file's env, key by key. A value or a list is a variable.
  resources: A table overrides the file's resources, key by key. A value or a list is a variable.
  environment: A table overrides the file's environment, key by key. A value or a list is a variable.
  exclude: The points to leave out, as a table of values or a list of such tables.

environments.Environment:
  python: The Python version, from 3.6 on, such as "3.12". It overrides every dependency file.
  requirements: The dependency file to use; detected if left out.
  extras: Optional groups of a pyproject.toml, a setup.py or a lock.
  conda: conda packages, such as openmpi or ffmpeg=7.
  channels: The conda channels to try first.
  system: Debian packages, such as ffmpeg or libgl1.
  build_tools: Python packages for every source build, such as setuptools<70.
  as_of: The day whose packages are locked, such as 2021-03-10, or today; found from git if left out.
  ignore_imports: Modules for which packjob neither adds a package nor tries the import.
  base: An image to build on, which the lock pins by digest.
  dockerfile: The path of a Dockerfile whose image is built on.
  nix: true to build the lock as a Nix closure, or a flake's reference.

resources.Request:
  nodes: How many nodes; 1 if left out. More need Slurm, LSF or Kubernetes.
  tasks_per_node: How many ranks on each node; 1 if left out.
  cpus: CPUs for each task; 1 if left out, or with exclusive all of the node's.
  memory: Memory for each node, with a unit, such as 512M or 16G; 4G if left out. G, GB and GiB all mean 1024 MiB.
  disk: Disk for each node, with a unit; if left out, the image, twice the code and the inputs, and 2G.
  gpus: GPUs for each node; none if left out.
  gpu_type: A whole word of the GPU's model name, such as A100.
  gpu_memory: The minimum memory that each GPU must have, such as 40G.
  gpu_capability: The minimum compute capability that each GPU must have, such as 8.0.
  gpu_fit: false ignores the GPU requirements of the locked packages.
  time: The time limit, such as 45m, 1h30m, 2d, 01:30:00 or 2-12:00:00; the site's default if left out.
  queue: Slurm's partition, or the queue on LSF or Kubernetes.
  exclusive: Whether to ask Slurm or LSF for whole nodes.

roles.RoleTable:
  replicas: How many of this role run; 1 if left out.
  main: Whether the unit waits for this role to end. If no role says so, all are main.
  resources: What each replica gets. time, queue and exclusive stay at the top of the file.

site.SiteFile:
  scheduler: The backend's name, which is htcondor, slurm, lsf, kubernetes, local or an installed plugin. Without ssh it may be left out, and is then found on PATH.
  runtime: How a node enters the image, which is isolate, apptainer or docker. The default is docker on Kubernetes, on HTCondor with a registry and on LSF with a Docker profile, and otherwise isolate.
  platform: The nodes' platform, which is linux/amd64 or linux/arm64; amd64 if left out.
  ssh: The login node, as HOST, USER@HOST or an alias; this machine if left out.
  ssh_options: More arguments for ssh.
  registry: Where images go for the docker runtime, as REGISTRY/PROJECT. The nodes pull from it.
  store: packjob's folder on the cluster; ~/.packjob if left out. The nodes of Slurm and LSF have to see it, and without ssh the project too. On Kubernetes it lies in the claim.
  cache: A folder on the cluster for what libraries download. packjob makes it, and mounts it in every job.
  node_cache: Where a node unpacks images; if left out, it looks for a local disk, first at /tmp. It may use the node's variables, such as $SLURM_TMPDIR.
  node_cache_size: How much a node keeps of unpacked images; 50G if left out.
  setup: Lines for a login shell, such as module load, whose variables packjob's commands get.
  time: The site's limits on a job's time.
  submit_command: The site's own submit command, such as condor_submit_bid 25.
  account: The account or accounting group, unless a project names one.
  queue: The partition or queue, unless a project names one.
  mounts: Mounts for every job, each as SOURCE[:TARGET][:ro].
  env: Environment variables for every job.
  pass_env: The variables to let into the job, such as NCCL_*. They come from this machine, from the login node of Slurm or LSF, or from HTCondor's vanilla universe.
  gpu_types: The site's GPUs, by name.

site.Setup:
  login: Lines to run before the scheduler's commands, over ssh.
  node: Lines to run on a node, before the image is entered.

site.TimeLimits:
  default: The time of a job that asks for none; the longest if left out.
  max: The longest time that a job may have.

sites.SiteOverrides:
  resources: Resources that replace the project's on this site.
  mounts: More mounts. One replaces the project's mount of the same target.
  env: Variables that replace the project's on this site.
  account: The account on this site.

gpus.GpuType:
  capability: Its compute capability, such as 8.0.
  memory: Its memory, such as 80G.
  driver: Its driver's version, such as 550.
  feature: The feature of the nodes that have it; on Kubernetes, their label's value.
