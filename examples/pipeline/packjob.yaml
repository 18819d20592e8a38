# Prepares text, fine-tunes distilgpt2 at two learning rates and two seeds, and evaluates the best.
#   packjob plan
#   packjob submit --wait
# Then edit evaluate.py, or add a learning rate, and submit again: only what has changed runs.
resources: {memory: 2G, time: 20m}
steps:
  prepare:
    command: python prepare.py
    code: [prepare.py]
    outputs: [data/]
  train:
    command: python train.py --lr {{lr}} --seed {{seed}}
    code: [train.py, lib/]
    inputs: [step:prepare/data, hf://distilbert/distilgpt2]
    sweep: {lr: [1e-3, 1e-4], seed: [1, 2]}
  evaluate:
    command: python evaluate.py
    inputs: [step:prepare/data/test.txt, step:train/model.pt, hf://distilbert/distilgpt2]
    best: {step: train, min: loss}
