"""The mini clusters, for a benchmark."""

from collections.abc import Iterator
from contextlib import contextmanager

import yaml

from benchmarks.bench import Bench


@contextmanager
def pool(bench: Bench, kind: str) -> Iterator[list[str]]:
    """Gives the words that run a command on its login node."""
    bench.seconds([bench.program("packjob"), "pool", "up", kind])
    site = yaml.safe_load((bench.folder / f"config/sites/mini-{kind}.yaml").read_text())
    shared = [
        f"-oControlPath={bench.folder}/{kind}",
        "-oControlMaster=auto",
        "-oControlPersist=600",
    ]
    try:
        yield ["ssh", *site["ssh_options"], *shared, site["ssh"]]
    finally:
        bench.seconds([bench.program("packjob"), "pool", "down", kind, "--discard"])
