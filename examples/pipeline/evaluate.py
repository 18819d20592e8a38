"""Compare the best fine-tuned model with the original, on the test text."""

import json
from pathlib import Path

import torch
from lib.model import Model

model = Model()
tokens = model.tokens("data/test.txt")
before = model.loss(tokens).item()
model.block.load_state_dict(torch.load("model.pt"))
after = model.loss(tokens).item()
print(f"The test loss went from {before:.3f} to {after:.3f}")
Path("metrics.json").write_text(json.dumps({"test_loss": after}))
