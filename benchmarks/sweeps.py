"""Large sweeps on the mini clusters, beside a bare condor_submit and beside submitit.

No job starts. submitit runs on this machine, as packjob does, and its sbatch goes through ssh;
its files stay here, which is to its advantage.
"""

import shlex
import statistics
import subprocess

from benchmarks.bench import Bench, Command, installed
from benchmarks.pools import pool

SIZES = (1_000, 10_000)
ROUNDS = 3
MAX_ARRAY_SIZE = 1000

PROJECT = """
environment: {python: "3.8"}
command: python train.py --lr {{lr}} --seed {{seed}}
htcondor: {requirements: "false"}
slurm: {stages: {sbatch: {options: --begin=now+1day}}}
"""
BY_HAND = """
universe = docker
docker_image = python
arguments = python train.py --lr $(lr) --seed $(seed)
requirements = false
output = $(lr)-$(seed).out
error = $(lr)-$(seed).err
log = sweep.log
%s
queue lr, seed from (
%s
)
"""
SUBMITIT = f"""
import submitit, sys
executor = submitit.SlurmExecutor("../submitit")
executor.update_parameters(additional_parameters={{"begin": "now+1day"}})
points = [(lr, seed) for lr in range(int(sys.argv[1]) // 100) for seed in range(100)]
for start in range(0, len(points), {MAX_ARRAY_SIZE}):
    executor.map_array(pow, *zip(*points[start : start + {MAX_ARRAY_SIZE}]))
"""


def report(name: str, size: int, samples: list[tuple[float, int]], base: float = 0) -> float:
    median = statistics.median(seconds for seconds, _ in samples)
    ratio = f"  packjob takes {base / median:.2f} x" if base else ""
    print(f"{name:<34} {size:>6} {median:6.2f} s {max(m for _, m in samples) >> 20:4} MiB{ratio}")
    return median


def compare(bench: Bench, kind: str, size: int, peers: dict[str, Command], clear: Command) -> None:
    packjob, grid = bench.program("packjob"), {"lr": [*range(size // 100)], "seed": [*range(100)]}
    (bench.folder / "project/packjob.yaml").write_text(f"{PROJECT}sweep: {grid}")
    own: dict[str, Command] = {
        "plan": [packjob, "plan", "--json"],
        "submit": [packjob, "submit", f"--site=mini-{kind}"],
        "status": [packjob, "status", "--json"],
    }
    samples: dict[str, list[tuple[float, int]]] = {name: [] for name in own | peers}
    for _ in range(ROUNDS + 1):
        for name, command in (own | peers).items():
            samples[name].append(bench.seconds_and_memory(command))
            if name not in ("plan", "submit"):
                bench.seconds(clear)
    medians = {name: report(f"{kind}: {name}", size, samples[name][1:]) for name in own}
    for name in peers:
        report(name, size, samples[name][1:], medians["submit"])


def on_htcondor(bench: Bench, ssh: list[str]) -> None:
    clear = (
        'condor_rm -all; while [ -n "$(condor_q -af ProcId)" ]; do sleep 1; done; rm -rf by-hand'
    )
    for size in SIZES:
        rows = "\n".join(f"{lr} {seed}" for lr in range(size // 100) for seed in range(100))
        peers: dict[str, Command] = {}
        for number, line in enumerate(("", "max_idle = 500")):
            write = [*ssh, f"cat >{number}.sub"]
            subprocess.run(write, input=BY_HAND % (line, rows), text=True, check=True)
            submit = f"mkdir by-hand && cd by-hand && condor_submit ../{number}.sub"
            peers[f"condor_submit {line}"] = [*ssh, submit]
        compare(bench, "htcondor", size, peers, [*ssh, clear])


def on_slurm(bench: Bench, ssh: list[str]) -> None:
    bench.seconds([bench.program("pip"), "install", "submitit"])
    for name, text in {"sbatch": f'exec {shlex.join(ssh)} sbatch <"$1"', "srun": ""}.items():
        bench.program(name).write_text(f"#!/bin/sh\n{text}\n")
        bench.program(name).chmod(0o755)
    path = f"PATH={bench.program('')}:/usr/bin:/bin"
    for size in SIZES:
        submitit: Command = ["env", path, "python", "-c", SUBMITIT, str(size)]
        compare(bench, "slurm", size, {"submitit": submitit}, [*ssh, "scancel --me"])


def main() -> None:
    with installed() as bench:
        for kind, measure in (("htcondor", on_htcondor), ("slurm", on_slurm)):
            with pool(bench, kind) as ssh:
                measure(bench, ssh)


if __name__ == "__main__":
    main()
