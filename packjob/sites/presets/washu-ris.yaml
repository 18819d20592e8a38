title: Research Infrastructure Services, Washington University in St. Louis
sources:
  - https://docs.ris.wustl.edu/doc/compute/recipes/job-execution-examples.html
hosts: ["*.ris.wustl.edu"]
notes:
  - Every job runs under Docker, so the site needs a `registry` that its hosts can pull from.
  - If you are in several groups, name one in lsf.options.
site:
  scheduler: lsf
  runtime: docker
  queue: general
  lsf:
    docker_option: -a docker({{image}})
    mount_variable: LSF_DOCKER_VOLUMES
suggested:
  submit_command: env LSF_DOCKER_NETWORK=host bsub
  lsf:
    options: -G compute-group
