# Every key is optional, and flags override this file. `packjob plan` shows the result.
name: $name

# Split into words as a shell would, but run without one unless `shell: true`.
$command

environment:
  $requirements
  # python: "3.12"
  # conda: [openmpi]
  # system: [ffmpeg, libgl1]

resources:
  cpus: 1
  memory: 4G
  # gpus: 1
  # gpu_memory: 16G
  # time: 3h

# vars: {lr: 0.1}  # use it as {{lr}}, and set it with --var lr=0.01
# env: {WANDB_MODE: offline}

# One unit for each combination, and a number from each one's stdout for `packjob results`.
# sweep: {lr: [0.1, 0.01], seed: [1, 2, 3]}
# at_once: 10
# metrics: {loss: 'loss ([\d.]+)'}

# Data is not part of the code. Inputs are sent once; mounts are on the cluster already.
# inputs: [datasets/]
# mounts: [/scratch/imagenet:/data:ro]

# The files to fetch. Default: every file that the job made or changed.
# outputs: [logs/]

# A job that is evicted or near its time limit starts again with these paths as it left them.
# checkpoint: [ckpt/]
# retries: 2

# Taken from your shell at submit time, and kept out of the queue and run.json.
# secrets: [HF_TOKEN]
