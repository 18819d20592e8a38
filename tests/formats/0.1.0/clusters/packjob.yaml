name: kept
command: python train.py {{fate}}
vars: {fate: succeed}
environment: {python: "3.12"}
resources: {memory: 256M, time: 10m}
inputs: [data.txt]
checkpoint: [ckpt]
metrics: {steps: 'steps (\d+)'}
