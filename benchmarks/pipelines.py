"""A pipeline of 1,000 units in 3 steps, beside Snakemake.

Both tools submit to the mini Slurm cluster over ssh, and no job starts. Snakemake does so with
--immediate-submit, its way to leave nothing running. Its files stay here, to its advantage.
"""

import shlex

from benchmarks.bench import Bench, Command, installed
from benchmarks.pools import pool
from benchmarks.sweeps import report

UNITS, ROUNDS = 1_000, 3

PROJECT = f"""
environment: {{python: "3.8"}}
slurm: {{stages: {{sbatch: {{options: --begin=now+1day}}}}}}
steps:
  prepare: {{command: touch data, code: []}}
  train:
    command: cp data model
    code: []
    inputs: step:prepare/data
    sweep: {{n: {list(range(UNITS - 2))}}}
  evaluate: {{command: touch report, code: [], inputs: step:train/model}}
"""
SNAKEFILE = f"""
rule evaluate:
    input: expand("train/{{n}}/model", n=range({UNITS - 2}))
    output: "report"
    shell: "touch {{output}}"
rule train:
    input: "data"
    output: "train/{{n}}/model"
    shell: "cp {{input}} {{output}}"
rule prepare:
    output: "data"
    shell: "touch {{output}}"
"""
# Snakemake gives it the ids to wait for, and then the job's script.
SBATCH = """#!/bin/sh
after=
while [ $# -gt 1 ]; do after=$after:$1 && shift; done
exec %s sbatch --parsable --begin=now+1day ${after:+--dependency=afterok$after} <"$1"
"""


def compare(bench: Bench, title: str, own: Command, peer: Command, clear: Command | None) -> None:
    samples: list[list[tuple[float, int]]] = [[], []]
    for _ in range(ROUNDS + 1):
        for command, found in zip((own, peer), samples, strict=True):
            found.append(bench.seconds_and_memory(command))
            if clear:
                bench.seconds(clear)
    median = report(f"{title}: packjob", UNITS, samples[0][1:])
    report(f"{title}: Snakemake", UNITS, samples[1][1:], median)


def main() -> None:
    with installed() as bench:
        packjob, peers = bench.program("packjob"), bench.folder / "snakemake"
        (bench.folder / "project/packjob.yaml").write_text(PROJECT)
        bench.seconds([bench.program("python"), "-m", "venv", peers / "venv"])
        plugin = "snakemake-executor-plugin-cluster-generic"
        bench.seconds([peers / "venv/bin/pip", "install", "snakemake", plugin])
        (peers / "Snakefile").write_text(SNAKEFILE)
        snakemake: Command = [peers / "venv/bin/snakemake", "-s", peers / "Snakefile", "-d", peers]

        bench.seconds([packjob, "build"])
        compare(bench, "plan", [packjob, "plan"], [*snakemake, "--dry-run"], None)
        with pool(bench, "slurm") as ssh:
            (sbatch := peers / "sbatch").write_text(SBATCH % shlex.join(ssh))
            sbatch.chmod(0o755)
            at_once = ["--immediate-submit", "--notemp", "--jobs=unlimited"]
            at_once += ["--max-jobs-per-timespan=10000/1s", "--executor=cluster-generic"]
            peer = [*snakemake, *at_once, f"--cluster-generic-submit-cmd={sbatch} {{dependencies}}"]
            forget = f"rm -rf packjob-runs {peers}/.snakemake; {shlex.join(ssh)} scancel --me"
            own: Command = [packjob, "submit", "--site=mini-slurm"]
            compare(bench, "submit", own, peer, ["sh", "-c", forget])

        bench.seconds([packjob, "submit", "--wait"])
        bench.seconds([*snakemake, "--cores=all"])
        compare(bench, "nothing to do", [packjob, "submit"], [*snakemake, "--cores=1"], None)


if __name__ == "__main__":
    main()
