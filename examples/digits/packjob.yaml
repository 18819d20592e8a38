name: digits
command: python train.py --epochs 30
resources:
  memory: 1G
  time: 10m
