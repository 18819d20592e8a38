# What an editor shows for each key, by the model that has it.

config.Table:
  qos: Slurm's --qos.
  constraint: Slurm's --constraint.
  reservation: Slurm's --reservation. none leaves out the site's.
  stages: Changes to the stages that lead from the allocation to the command.

config.SiteTable:
  omit: The options that the cluster's sbatch refuses, such as mem. packjob uses another if it can.
  max_queued: How many jobs you may have queued or running. The rest of a sweep follows later.

config.StagesTable:
  sbatch: The stage that asks for the allocation.
  repeat: The stage that runs the rest once for each repeat.
  srun: The stage that starts each task.
  isolate: The stage that enters the image.
  command: The stage that runs the job's command.

config.StageTable:
  options: More arguments for the stage's program.
  wrap: A command to run the stage under.
  skip: Whether to leave the stage out.
