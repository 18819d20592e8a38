"""What each way of entering an image adds to a job's start, once the image is on the node.

isolate is timed as Slurm starts it, with the node's script and the agent. Docker and Apptainer
start the same Python with neither.
"""

import json
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.bench import Bench, Command, installed
from packjob.pools import image as pool_image
from packjob.store.cache import Cache

ROUNDS = 30
JOB = ["-c", "import time; print(time.time())"]
# Apptainer is a tool for ordinary users.
AS_NOBODY = ["unshare", "--map-user=65534", "--map-group=65534"]


def submitted(bench: Bench) -> Path:
    """The run's folder, from a site whose sbatch only answers with a job id."""
    node = {"store": str(bench.folder / "store"), "node_cache": str(bench.folder)}
    (sites := bench.folder / "config/sites").mkdir(parents=True)
    site = {"scheduler": "slurm", "submit_command": ["sh", "-c", "echo 1"], **node}
    (sites / "node.yaml").write_text(json.dumps(site))
    bench.seconds([bench.program("packjob"), "submit", "--site=node", "python", *JOB])
    return (bench.folder / "project/packjob-runs/latest").resolve()


def apptainer(bench: Bench) -> Command:
    cache = Cache(bench.folder / "cache")
    shutil.unpack_archive(cache.path(pool_image.apptainer(cache).sha256), bench.folder, "gztar")
    path = f"PATH={bench.folder}/opt/apptainer/bin:{os.environ['PATH']}"
    return [*AS_NOBODY * (os.getuid() == 0), "env", path, "apptainer", "-s", "exec", "--contain"]


def until_it_runs(command: Command, run: Path) -> float:
    for name in ("outputs", "scratch"):
        shutil.rmtree(run / name, ignore_errors=True)
    started = time.time()
    return float(subprocess.check_output(command, cwd=run)) - started


def main() -> None:
    with installed() as bench:
        run, isolate = submitted(bench), ["sh", "submitted/enter.sh", "run"]
        until_it_runs([*isolate], run)
        (root,) = bench.folder.glob("packjob-cache-*/*/root")
        tar, sif = bench.folder / "image.tar", bench.folder / "image.sif"
        for file in (tar, sif):
            bench.seconds([bench.program("packjob"), "build", "-o", file])
        bench.seconds(["docker", "load", "--input", tar])
        image, exec_in = bench.last_line.split()[-1], apptainer(bench)

        commands: dict[str, Command] = {
            "the image's Python, bare": [root / "opt/env/bin/python", *JOB],
            "isolate": [*isolate],
            "Apptainer, a folder": [*exec_in, root, "/opt/env/bin/python", *JOB],
            "Apptainer, a SIF": [*exec_in, sif, "python", *JOB],
            "Docker": ["docker", "run", "--rm", "--network=host", image, "python", *JOB],
        }
        times: dict[str, list[float]] = {name: [] for name in commands}
        try:
            for _ in range(ROUNDS):  # in turns, so that a busy moment slows all alike
                for name, command in commands.items():
                    times[name].append(until_it_runs(command, run))
        finally:
            bench.seconds(["docker", "rmi", image])

        (_, bare), *others = ((name, statistics.median(each)) for name, each in times.items())
        print(f"a bare start takes {bare * 1000:.0f} ms")
        for name, seconds in others:
            ratio = (seconds - bare) / (others[0][1] - bare)
            print(f"{name:<20} adds {(seconds - bare) * 1000:5.0f} ms {ratio:5.2f} x")


if __name__ == "__main__":
    main()
