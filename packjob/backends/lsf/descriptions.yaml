# What an editor shows for each key, by the model that has it.

config.Table:
  options: "More bsub options, written as #BSUB lines."
  select: The expression inside select[ ].
  host_group: Hosts or host groups, for -m.
  application: A Docker profile, for -app.

config.SiteTable:
  docker_option: The bsub option that names a job's image, such as -a docker({{image}}).
  mount_variable: The variable from which bsub takes a container's mounts, such as LSF_DOCKER_VOLUMES.
