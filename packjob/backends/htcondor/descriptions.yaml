# What an editor shows for each key, by the model that has it.

config.ProjectTable:
  requirements: A ClassAd expression that a machine must meet.
  attributes: +Name attributes. {{...}} computes one from the resources.
  submit: Raw lines for the submit file, by name.

config.SiteTable:
  gpu_attributes: How the pool describes its GPUs.
  mount_variable: The variable through which the site's containers take mounts.
  shared_filesystem: Whether the nodes see the site's store.
  staging: The folder through which large layers reach the nodes.
  transfer_layers: Whether a node fetches the layers that it lacks, or each job is sent all of them.
  docker_image: How a job names its image. Only by its tag does a node find it in Docker's cache.
  max_starts: How often the pool lets one job start.

config.Staging:
  folder: Its path on the access point, and on the nodes if there is no url.
  url: The address of that folder in the pool's cache, such as osdf:///chtc/staging/u/user.
