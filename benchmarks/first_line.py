"""The time from `submit` to a PyTorch job's first line, on the mini clusters.

The peers are a bare sbatch, uv on the node, and Apptainer with a SIF. The mini nodes have no FUSE,
so the SIF is mounted on this machine, which leaves out its upload and its queue.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import time
from dataclasses import dataclass

from benchmarks import floor, start
from benchmarks.bench import Bench, installed
from benchmarks.pools import pool
from packjob.store.cache import Cache
from packjob.store.oci import Image

SMALL = "tqdm==4.66.5"
# Each cluster gets its own, so that the client has not built their layers yet.
CHANGED_PINS = {
    "slurm": ["tqdm==4.67.1", "tqdm==4.66.3", "tqdm==4.66.2"],
    "htcondor": ["tqdm==4.66.4", "tqdm==4.66.1", "tqdm==4.65.0"],
}
TRAIN = """import time
print("first", time.time(), flush=True)
import torch, tqdm
print("imported", time.time(), flush=True)
"""
# The wrapper tells when the node began to work for the job.
ON_NODE1 = {
    "stages": {
        "sbatch": {"options": "--nodelist=node1"},
        "isolate": {"wrap": ["sh", "-c", 'echo began "$(date +%s.%N)"; exec "$@"', "sh"]},
    }
}
UV = """cd; export UV_CACHE_DIR=/tmp/uv/cache UV_NO_CONFIG=1
echo began "$(date +%s.%N)"
set -- /tmp/packjob-cache-*/*/root/opt/env/bin/python
wheels/uv venv -q -p "$1" /tmp/uv/env
wheels/uv pip install -q -p /tmp/uv/env --no-index --compile-bytecode wheels/*.whl
/tmp/uv/env/bin/python wheels/train.py"""


@dataclass
class Trial:
    bench: Bench
    kind: str
    ssh: list[str]
    large: str
    edits: int = 0

    def ask(self, script: str, stdin: str = "") -> str:
        return subprocess.check_output([*self.ssh, script], input=stdin, text=True)

    def on_node(self, script: str) -> str:
        """HTCondor's one machine is its node too."""
        srun = "srun --nodelist=node1 " if self.kind == "slurm" else ""
        return self.ask(f"{srun}sh -c {shlex.quote(script)}")

    def node_mib(self) -> int:
        return int(self.on_node("du -sm /tmp/packjob-cache-*").split()[0])

    def submit(self, case: str, small: str) -> None:
        project, self.edits = self.bench.folder / "project", self.edits + 1
        (project / "requirements.txt").write_text(f"{self.large}\n{small}")
        (project / "train.py").write_text(f"{TRAIN}# {self.edits}")
        site = [f"--site=mini-{self.kind}", "--runtime=isolate", "--cpus=2", "--memory=8G"]
        began = settled()
        self.bench.seconds([self.bench.program("packjob"), "submit", *site])
        self.report(case, began, f".packjob/runs/{self.bench.last_line}/stdout")

    def sbatch(self, case: str, script: str) -> None:
        began = settled()
        self.ask("rm -f out; sbatch --nodelist=node1 -c2 --mem=8G -o out", f"#!/bin/sh\n{script}")
        self.report(case, began, "out")

    def report(self, case: str, began: float, log: str) -> None:
        wait = f"until grep -qs imported {log}; do sleep 0.3; done; cat {log}"
        report(f"{self.kind}: {case}", began, self.ask(f"timeout 600 sh -c '{wait}'"))
        queue = "squeue -h" if self.kind == "slurm" else "condor_q -af ProcId"
        self.ask(f'while [ -n "$({queue})" ]; do sleep 0.5; done')


def settled() -> float:
    os.sync()  # or one pays for the writes of another
    return time.time()


def report(case: str, began: float, log: str) -> None:
    times = {name: float(value) for name, value in re.findall(r"(?m)^(\w+) ([\d.]+)$", log)}
    node = f"{times['first'] - times['began']:6.1f} s on the node" if "began" in times else ""
    print(
        f"{case:<52} {times['first'] - began:6.1f} s {node:>20}"
        f" {times['imported'] - times['first']:5.1f} s more to import",
        flush=True,
    )


def cases(trial: Trial) -> None:
    project = trial.bench.folder / "project"
    trial.submit("the site has nothing", SMALL)
    # Not deleted, because ext4 is slow to make files for a while after many were deleted.
    trial.on_node("mkdir /tmp/earlier && mv /tmp/packjob-cache-* /tmp/earlier")
    trial.submit("the node has nothing", SMALL)
    trial.submit("code edited", SMALL)
    for pin in CHANGED_PINS[trial.kind]:
        trial.submit("one small pin changed", pin)
    before = trial.node_mib()
    (project / "packjob.lock").unlink()
    trial.submit("a second project", "tqdm\n" + ("six" if trial.kind == "slurm" else "idna"))
    print(f"  it adds {trial.node_mib() - before} MiB to the node's {before}")


def slurm_peers(trial: Trial) -> None:
    bench, wheels = trial.bench, trial.bench.folder / "wheels"
    trial.sbatch(
        "a bare sbatch", 'for name in first imported; do echo $name "$(date +%s.%N)"; done'
    )
    wheels.mkdir()
    (locked,) = json.loads((bench.folder / "project/packjob.lock").read_text())["environments"]
    for each in (each for each in locked["packages"] if each["source"] == "pypi"):
        (wheels / each["file"]).symlink_to(bench.folder / "cache/blobs" / each["sha256"])
    (wheels / "uv").symlink_to(bench.program("uv"))
    (wheels / "train.py").write_text(TRAIN)
    copy = f"tar -chf - -C {bench.folder} wheels | {shlex.join(trial.ssh)} tar -xf -"
    subprocess.run(copy, shell=True, check=True)
    trial.sbatch("uv on the node", UV)


def mounted_sif(bench: Bench) -> None:
    sif, apptainer = bench.folder / "image.sif", start.apptainer(bench)
    seconds = bench.seconds([bench.program("packjob"), "build", "-o", sif])
    print(f"writing a SIF, which each change of a pin repeats: {seconds:.1f} s")
    began = settled()
    bench.seconds([*apptainer, sif, "python", "-c", TRAIN])
    report("Apptainer, with that SIF mounted", began, (bench.folder / "out").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", default="torch", help="the requirement that stays")
    parser.add_argument("--only", nargs="+", default=["slurm", "htcondor", "sif"])
    args = parser.parse_args()
    with installed() as bench:
        project, cache = bench.folder / "project", Cache(bench.folder / "cache")
        settings = {"command": "python train.py", "slurm": ON_NODE1}
        (project / "packjob.yaml").write_text(json.dumps(settings))
        (project / "requirements.txt").write_text(f"{args.large}\n{SMALL}")
        (project / "train.py").write_text(TRAIN)
        bench.seconds([bench.program("packjob"), "build"])
        layers = Image.load(cache, bench.last_line).layers
        floor.of_unpacking([cache.path(layer.sha256) for layer in layers], bench.folder)
        for kind in (kind for kind in args.only if kind != "sif"):
            with pool(bench, kind) as ssh:
                cases(trial := Trial(bench, kind, ssh, args.large))
                if kind == "slurm":
                    slurm_peers(trial)
        if "sif" in args.only:
            mounted_sif(bench)


if __name__ == "__main__":
    main()
