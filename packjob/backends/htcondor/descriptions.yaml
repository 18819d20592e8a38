# What an editor shows for each key, by the model that has it.

config.ProjectTable:
  requirements: A ClassAd expression that a machine must meet.
  attributes: +Name attributes. {{...}} computes one from the resources.
  submit: Raw lines for the submit file, by name.

config.SiteTable:
  gpu_attributes: How the pool describes its GPUs. With legacy, packjob tests CUDACapability and CUDAGlobalMemoryMb in place of require_gpus. With names, it only compares a GPU's name with the gpu_types that fit.
  mount_variable: The variable from which the site's containers take their mounts, as in mount=A:B:ro,C. Without it, the site itself has to mount those paths into Docker or Apptainer.
  shared_filesystem: Whether the nodes see the site's store. If only some do, select them in requirements.
  staging: The folder through which large layers reach the nodes.
  transfer_layers: Whether a node fetches the layers that it lacks, or each job is sent all of them.
  docker_image: How a job names its image. Write tag for a pool that refuses digests. Only by its tag does a node find an image in Docker's cache.
  max_starts: How often the pool lets one job start. At the last start a job ends instead of asking for another, and packjob retry goes on from its checkpoint.

config.Staging:
  folder: Its path on the access point, and on the nodes if there is no url.
  url: The address of that folder in the pool's cache, such as osdf:///chtc/staging/u/user.
