"""`results --all` over 1,000 finished runs, beside a Python that only parses their JSON files.

The runs are copies of one real run, whose lock has numpy and pandas.
"""

import shutil
import statistics

from benchmarks.bench import Command, installed

RUNS, ROUNDS = 1_000, 3

TRAIN = "import json; json.dump({'loss': 0.25, 'accuracy': 0.9}, open('metrics.json', 'w'))"
PEER = """
import glob, json
for pattern in ("run.json", "exit.json", "outputs/metrics.json"):
    for path in glob.glob(f"packjob-runs/2*/{pattern}"):
        json.load(open(path))
"""


def main() -> None:
    with installed() as bench:
        project, packjob = bench.folder / "project", bench.program("packjob")
        (project / "train.py").write_text(TRAIN)
        (project / "requirements.txt").write_text("numpy\npandas\n")
        bench.seconds([packjob, "run"])
        first = (project / "packjob-runs/latest").resolve()
        for number in range(1, RUNS):
            copy = first.with_name(f"{first.name[:-6]}{number:06x}")
            shutil.copytree(first, copy, symlinks=True)
            for path in (copy / "run.json", copy / ".location"):
                path.write_text(path.read_text().replace(first.name, copy.name))

        own: Command = [packjob, "results", "--all", "--jsonl"]
        times = {"the first time": bench.seconds(own)}
        assert len((bench.folder / "out").read_text().splitlines()) == RUNS
        times["later"] = statistics.median(bench.seconds(own) for _ in range(ROUNDS))
        peer: Command = [bench.program("python"), "-c", PEER]
        base = statistics.median(bench.seconds(peer) for _ in range(ROUNDS))
        for title, seconds in times.items():
            print(f"{title:<15} {seconds:5.2f} s, {seconds / base:.1f} x parsing ({base:.2f} s)")


if __name__ == "__main__":
    main()
