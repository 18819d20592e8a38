# The first half needs about 0.5G and the second half 1.6G. To see a job survive a kill for memory:
#   packjob pool up htcondor
#   packjob submit --site mini-htcondor --gpus 1 --memory 1G --wait
#   packjob retry --memory 4G --wait
name: finetune
command: python train.py
inputs: [hf://distilbert/distilgpt2]
resources:
  cpus: 1
  memory: 4G
  time: 20m
checkpoint: [ckpt/]
