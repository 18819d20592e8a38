name: epochs
command: train.py --epochs 60
resources: {memory: 1G}
checkpoint: [ckpt/]
