name: convnet
command: python train.py --epochs 3 --workers 2
resources:
  cpus: 2
  memory: 2G
  time: 10m
