name: kept
command: python train.py {{lr}}
vars: {lr: 0.5}
environment: {python: "3.12"}
resources: {memory: 1G, time: 10m}
inputs: [data.txt]
metrics: {steps: 'steps (\d+)'}
