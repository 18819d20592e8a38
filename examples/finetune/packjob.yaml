# The first steps need about 0.5G and the last ones 2.5G. To see a job survive a kill for memory:
#   packjob pool up htcondor
#   packjob submit --site mini-htcondor --gpus 1 --memory 1536M --wait
#   packjob retry --memory 4G --wait
name: finetune
command: python train.py
resources:
  cpus: 1
  memory: 4G
  time: 20m
checkpoint: [ckpt/]
