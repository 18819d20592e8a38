"""Fit a linear model to data of which each rank sees one column, so that none could do it alone."""

import json
import socket
from pathlib import Path

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

STEPS = 100


def main() -> None:
    distributed.init_process_group("gloo")  # RANK, WORLD_SIZE and MASTER_ADDR are set
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    print(f"rank {rank} of {ranks} on {socket.gethostname()}")

    torch.manual_seed(rank)
    truth = torch.arange(1.0, ranks + 1)
    inputs = torch.randn(256, ranks) * torch.eye(ranks)[rank]
    model = DistributedDataParallel(nn.Linear(ranks, 1, bias=False))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1 * ranks)
    for _ in range(STEPS):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs).flatten(), inputs @ truth).backward()
        optimizer.step()

    if rank == 0:
        error = (model.module.weight - truth).abs().max().item()
        print(f"largest error of a weight: {error:.6f}")
        Path("metrics.json").write_text(json.dumps({"ranks": ranks, "error": error}) + "\n")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
