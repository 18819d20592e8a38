name: distributed
command: python train.py
resources:
  nodes: 2
  memory: 2G
  time: 10m
