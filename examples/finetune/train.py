"""Fine-tune distilgpt2 on weather reports, first on short sequences and then on long ones.

The script resumes from ckpt/ if there is a checkpoint, and then ends with exactly the weights of a
run that was never stopped. The long sequences need several times the memory of the short ones.
"""

import json
import os
import random
import signal
import sys
import threading
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
CHECKPOINT = Path("ckpt/state.pt")
LENGTHS = [32] * 8 + [512] * 8  # the sequence length of each step
BATCH, RATE, SAVE_EVERY = 2, 1e-3, 4

TOWNS = ["Bergen", "Lima", "Nairobi", "Osaka", "Perth", "Quebec", "Seville", "Tunis"]
SKIES = ["clear", "cloudy", "foggy", "rainy", "stormy"]
WINDS = ["north", "east", "south", "west"]


def reports(seed: int, count: int) -> str:
    choose = random.Random(seed).choice
    return "".join(
        f"The weather in {choose(TOWNS)} is {choose(SKIES)} at {choose(range(35))} degrees, "
        f"with wind from the {choose(WINDS)}.\n"
        for _ in range(count)
    )


def loss_of(model: torch.nn.Module, batch: torch.Tensor) -> torch.Tensor:
    return model(batch, labels=batch, use_cache=False).loss


def sample(tokens: torch.Tensor, length: int) -> torch.Tensor:
    starts = torch.randint(len(tokens) - length, (BATCH,))
    return torch.stack([tokens[start : start + length] for start in starts])


def trained_weights(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: each.detach() for name, each in model.named_parameters() if each.requires_grad}


def save(model: torch.nn.Module, optimizer: torch.optim.Optimizer, step: int) -> None:
    """Write under another name first, so that a kill never leaves half a checkpoint."""
    state = {
        "step": step,
        "weights": trained_weights(model),
        "optimizer": optimizer.state_dict(),
        "cpu_rng": torch.get_rng_state(),
        "gpu_rng": torch.cuda.get_rng_state_all(),
    }
    CHECKPOINT.parent.mkdir(exist_ok=True)
    draft = CHECKPOINT.with_suffix(".draft")
    with draft.open("wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(CHECKPOINT)
    print(f"saved a checkpoint at step {step}", flush=True)


def resume(model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Restore the checkpoint, if there is one, and return the number of steps that are done."""
    if not CHECKPOINT.exists():
        return 0
    state = torch.load(CHECKPOINT, map_location="cpu")
    model.load_state_dict(state["weights"], strict=False)
    optimizer.load_state_dict(state["optimizer"])
    torch.set_rng_state(state["cpu_rng"])
    torch.cuda.set_rng_state_all(state["gpu_rng"])
    print(f"resumed at step {state['step']}", flush=True)
    return state["step"]


def main() -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # makes cuBLAS deterministic
    torch.use_deterministic_algorithms(True)
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokens = torch.tensor(tokenizer.encode(reports(0, 1000), verbose=False), device=device)
    held_out = torch.tensor([tokenizer.encode(reports(1, 5))], device=device)
    model = AutoModelForCausalLM.from_pretrained(MODEL).to(device).requires_grad_(False)
    model.transformer.h[-1].requires_grad_(True)  # only the last block is trained
    optimizer = torch.optim.AdamW(model.transformer.h[-1].parameters(), lr=RATE)
    with torch.no_grad():
        loss_before = loss_of(model.eval(), held_out).item()

    step = resume(model, optimizer)
    print(f"training on {device}", flush=True)
    model.train()
    for length in LENGTHS[step:]:
        loss = loss_of(model, sample(tokens, length))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        step += 1
        print(f"step {step}: length {length}, loss {loss.item():.4f}", flush=True)
        if stop.is_set():
            save(model, optimizer, step)
            sys.exit(f"stopped after step {step}")
        if step % SAVE_EVERY == 0:
            save(model, optimizer, step)

    with torch.no_grad():
        loss_after = loss_of(model.eval(), held_out).item()
    print(f"held-out loss {loss_before:.4f} before, {loss_after:.4f} after")
    save_file(trained_weights(model), "weights.safetensors")
    metrics = {"steps": step, "loss_before": loss_before, "loss": loss_after}
    Path("metrics.json").write_text(json.dumps(metrics) + "\n")


if __name__ == "__main__":
    main()
