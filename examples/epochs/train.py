"""Fit a line by stochastic gradient descent, and lose nothing when the job is stopped.

The script knows nothing of packjob: it goes on from ckpt/ if that is there, and saves on SIGTERM.
"""

import argparse
import json
import pickle
import random
import signal
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

CHECKPOINT = Path("ckpt/state.pkl")
STEPS, RATE = 100, 0.001


@dataclass
class State:
    epoch: int = 0
    slope: float = 0.0
    noise: random.Random = field(default_factory=lambda: random.Random(0))


def train_epoch(state: State) -> None:
    for _ in range(STEPS):
        x = state.noise.uniform(-1, 1)
        y = 3 * x + state.noise.gauss(0, 0.1)
        state.slope -= RATE * 2 * (state.slope * x - y) * x
    state.epoch += 1


def save(state: State) -> None:
    """Under another name first, so that a kill never leaves half a checkpoint."""
    CHECKPOINT.parent.mkdir(exist_ok=True)
    draft = CHECKPOINT.with_suffix(".draft")
    draft.write_bytes(pickle.dumps(state))
    draft.replace(CHECKPOINT)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--pause", type=float, default=1, help="seconds that an epoch takes")
    options = parser.parse_args()

    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    state = pickle.loads(CHECKPOINT.read_bytes()) if CHECKPOINT.exists() else State()
    while state.epoch < options.epochs and not stop.is_set():
        train_epoch(state)
        print(f"epoch {state.epoch}: slope {state.slope:.6f}")
        time.sleep(options.pause)
    save(state)
    if state.epoch < options.epochs:
        sys.exit(f"stopped after epoch {state.epoch}")
    Path("metrics.json").write_text(json.dumps({"epochs": state.epoch, "slope": state.slope}))


if __name__ == "__main__":
    main()
