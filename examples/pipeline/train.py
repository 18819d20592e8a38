"""Fine-tune the model, and report its loss on the validation text."""

import argparse
import json
from pathlib import Path

import torch
from lib.model import Model

STEPS, LENGTH = 5, 48

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--seed", type=int, required=True)
options = parser.parse_args()

torch.manual_seed(options.seed)
model = Model()
tokens = model.tokens("data/train.txt")
optimizer = torch.optim.AdamW(model.block.parameters(), lr=options.lr)
for start in torch.randint(len(tokens) - LENGTH, (STEPS,)):
    optimizer.zero_grad()
    model.loss(tokens[start : start + LENGTH]).backward()
    optimizer.step()

torch.save(model.block.state_dict(), "model.pt")
loss = model.loss(model.tokens("data/validation.txt")).item()
Path("metrics.json").write_text(json.dumps({"loss": loss}))
