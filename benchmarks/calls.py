"""1,000 calls that do nothing on the mini Slurm cluster, beside submitit's own Slurm executor.

One program runs with each cluster's name. packjob runs here and reaches the cluster over ssh.
submitit runs on the login node, with a copy of the Python and the submitit of packjob's image.
Usage: python -m benchmarks.calls [CALLS]
"""

import shlex
import sys

from benchmarks.bench import Bench, Command, installed
from benchmarks.pools import pool

PROGRAM = """
import sys, time, submitit
executor = submitit.AutoExecutor("logs", cluster=sys.argv[1])
executor.update_parameters(mem_gb=0.25, timeout_min=5)
numbers, started = range(int(sys.argv[2])), time.perf_counter()
jobs = executor.map_array(lambda n: n, numbers)
submitted = time.perf_counter()
assert [job.result() for job in jobs] == list(numbers)
print(submitted - started, time.perf_counter() - started)
"""


def measure(bench: Bench, command: Command) -> list[float]:
    bench.seconds(command)
    return list(map(float, bench.last_line.split()))


def main() -> None:
    count = sys.argv[1] if sys.argv[1:] else "1000"
    with installed() as bench:
        bench.seconds([bench.program("pip"), "install", "submitit"])
        (bench.folder / "project/main.py").write_text(PROGRAM)
        own: Command = [bench.program("python"), "main.py", "packjob"]
        bench.seconds([*own, "1"])  # on this machine, which leaves the image unpacked in the cache
        root = next(bench.folder.glob("cache/roots/*/opt/env/lib/*/site-packages/submitit"))
        with pool(bench, "slurm") as ssh:
            copy = f"tar -c main.py -C {root.parents[4]} env | {shlex.join(ssh)} tar -x"
            bench.seconds(["sh", "-c", copy])
            own = ["env", "PACKJOB_SITE=mini-slurm", *own]
            peer: Command = [*ssh, "env/bin/python", "main.py", "slurm"]
            for command in (own, peer):  # the nodes get the image, and Python writes its bytecode
                bench.seconds([*command, "8"])
            times = [measure(bench, [*command, count]) for command in (own, peer)]
    for title, ours, theirs in zip(("submitted", "all results"), *times, strict=True):
        print(f"{title:<12} packjob {ours:7.2f} s  submitit {theirs:7.2f} s  {ours / theirs:.2f} x")


if __name__ == "__main__":
    main()
