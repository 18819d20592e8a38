"""distilgpt2, of which only the last block is trained."""

from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "distilbert/distilgpt2"


class Model:
    def __init__(self) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(NAME)
        self._network = AutoModelForCausalLM.from_pretrained(NAME).requires_grad_(False)
        self.block = self._network.transformer.h[-1].requires_grad_(True)

    def tokens(self, path: str) -> torch.Tensor:
        return torch.tensor(self._tokenizer(Path(path).read_text(), verbose=False).input_ids)

    def loss(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._network(tokens[None], labels=tokens[None], use_cache=False).loss
