"""Integrate 4 / (1 + x^2) from 0 to 1, with the strips dealt out among MPI's ranks."""

import json
from pathlib import Path

from mpi4py import MPI

STRIPS = 1_000_000


def main() -> None:
    world = MPI.COMM_WORLD
    middles = ((strip + 0.5) / STRIPS for strip in range(world.rank, STRIPS, world.size))
    pi = world.allreduce(sum(4 / (1 + x * x) for x in middles)) / STRIPS
    hosts = world.gather(MPI.Get_processor_name())
    if world.rank == 0:
        print(f"pi is about {pi:.10f}, by ranks on {', '.join(hosts)}")
        Path("metrics.json").write_text(json.dumps({"pi": pi, "hosts": hosts}) + "\n")


if __name__ == "__main__":
    main()
