"""Time a ring of point vortices that move each other, dealt out among MPI's ranks.

A step takes every pair of vortices and one exchange. The ring should turn at 1 / (4 pi).
"""

import cmath
import json
import math
from pathlib import Path

from mpi4py import MPI

VORTICES, STEPS, TICK = 800, 10, 0.01


def velocity(here: complex, ring: list[complex]) -> complex:
    pull = sum(1 / (here - there) for there in ring if there != here)
    return 1j * pull.conjugate() / (math.tau * VORTICES)


def main() -> None:
    world = MPI.COMM_WORLD
    ring = [cmath.rect(1, math.tau * n / VORTICES) for n in range(VORTICES)]
    first, last = (VORTICES * rank // world.size for rank in (world.rank, world.rank + 1))

    world.barrier()
    start = MPI.Wtime()
    for _ in range(STEPS):
        moved = [here + TICK * velocity(here, ring) for here in ring[first:last]]
        ring = [here for share in world.allgather(moved) for here in share]
    seconds = (MPI.Wtime() - start) / STEPS

    if world.rank == 0:
        library, _ = MPI.get_vendor()
        print(f"{library}, world of {world.size}: {seconds:.4f} s for each step")
        metrics = {"seconds_per_step": seconds, "turn_rate": cmath.phase(ring[0]) / (STEPS * TICK)}
        Path("metrics.json").write_text(json.dumps(metrics) + "\n")


if __name__ == "__main__":
    main()
