"""Build and push one ML environment with packjob, with BuildKit and uv, and with BuildKit and pip.

All three read the same wheels from disk and push to one docker-registry on loopback.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from benchmarks import engine, floor
from benchmarks.bench import Bench, Command, installed
from benchmarks.registry import Registry, serving

PYTHON = "3.12"
HEAVY = ["numpy", "scipy", "pandas", "pyarrow", "jax", "scikit-learn", "matplotlib"]
HEAVY += ["opencv-python-headless", "numba"]
SMALL = ["tqdm==4.66.5", "tqdm==4.67.1"]
IMPORTS = "numpy, scipy.stats, pandas, pyarrow, jax, sklearn.svm, cv2, numba"
TIMED_IMPORT = (
    f"import time; t = time.perf_counter(); import {IMPORTS}; print(time.perf_counter() - t)"
)
IMPORT_ROUNDS = 21
CASES = ("nothing cached but the downloads", "one small dependency changed", "code edited")


@dataclass(frozen=True)
class Contest:
    bench: Bench
    registry: Registry
    docker: str

    @property
    def project(self) -> Path:
        return self.bench.folder / "project"

    def packjob(self, *words: str) -> Command:
        return [self.bench.program("packjob"), *words]

    def prepare(self) -> None:
        """Fetches the wheels, and gives the peers packjob's own Debian and Python as their base."""
        run, wheels = self.bench.seconds, self.project / "wheels"
        (self.project / "packjob.yaml").write_text(f"environment: {{python: '{PYTHON}'}}")
        run(self.packjob("build", "--push", base := f"{self.registry.host}/base"))
        run([self.docker, "pull", f"{base}@{self.bench.last_line.rpartition('@')[2]}"])
        run([self.docker, "tag", self.bench.last_line, f"{base}:latest"])
        download: Command = [self.bench.program("pip"), "download", "--only-binary=:all:"]
        for wanted in ([*HEAVY, SMALL[0], "pip"], SMALL[1:]):
            run([*download, "--python-version", PYTHON, "-d", wheels, *wanted])
        shutil.copy(self.bench.program("uv"), self.project)
        shutil.copy(Path(__file__).with_name("Dockerfile"), self.project)
        (self.project / ".packjobignore").write_text("wheels\nuv")

    def ask_for(self, small: str) -> None:
        lines = ["--no-index", "--find-links wheels", *HEAVY, small]
        (self.project / "requirements.txt").write_text("\n".join(lines))

    def start_cold(self, number: int) -> None:
        self.ask_for(SMALL[0])
        (self.project / "train.py").write_text(f"print({number})")
        self.bench.seconds(self.packjob("build"))
        self.bench.forget_what_was_built()
        self.bench.seconds(self._build("downloads", number))

    def commands(self, number: int) -> dict[str, tuple[str, list[Command]]]:
        """Each contender's repository in this round, and what builds and pushes to it."""
        host = self.registry.host
        own = f"packjob{number}"
        found = {"packjob": (own, [self.packjob("build", "--push", f"{host}/{own}")])}
        for tool in ("uv", "pip"):
            push: Command = [self.docker, "push", f"{host}/{tool}{number}"]
            found[f"BuildKit and {tool}"] = f"{tool}{number}", [self._build(tool, number), push]
        return found

    def _build(self, stage: str, number: int) -> Command:
        """A round's name is in every step, so that it finds no layer and no cache of another."""
        host = self.registry.host
        values = [f"--build-arg=BASE={host}/base", f"--build-arg=ROUND={host[-5:]}-{number}"]
        build: Command = ["env", "DOCKER_BUILDKIT=1", self.docker, "build", *values]
        return [*build, "--target", stage, "-t", f"{host}/{stage}{number}", "."]


def race(contest: Contest, rounds: int) -> None:
    results = defaultdict(list)
    for number in range(rounds):
        contest.start_cold(number)
        for case in CASES:
            if case == CASES[1]:
                contest.ask_for(SMALL[1])
            if case == CASES[2]:
                (contest.project / "train.py").write_text(f"print({number}, 'edited')")
            for name, (repository, commands) in contest.commands(number).items():
                before = contest.registry.size(repository)
                subprocess.run(["sync"], check=True)  # or one pays for the writes of another
                seconds = sum(map(contest.bench.seconds, commands))
                results[case, name].append((seconds, contest.registry.size(repository) - before))
    for (case, name), rows in results.items():
        times, ours = (
            [row[0] for row in rows],
            statistics.median(r[0] for r in results[case, "packjob"]),
        )
        print(
            f"{case:<33} {name:<17} {statistics.median(times):6.2f} s"
            f" ({min(times):.2f} to {max(times):.2f}) {statistics.median(times) / ours:5.1f} x"
            f" {rows[0][1]:>12,} bytes pushed"
        )


def imports(contest: Contest) -> Path:
    """Against a virtual environment of the image's own Python, filled by pip. Gives its Python."""
    bench, venv = contest.bench, contest.bench.folder / "plain"
    contest.ask_for(SMALL[1])
    bench.seconds(contest.packjob("build"))
    (python,) = bench.folder.glob("cache/tools/*/opt/env/bin/python")
    bench.seconds([python, "-m", "venv", "--without-pip", venv])
    # That Python came without bytecode, which an installed one has.
    bench.seconds(
        [python, "-m", "compileall", "-q", *python.parents[1].glob(f"lib/python{PYTHON}")]
    )
    pip: Command = [bench.program("pip"), "--python", venv / "bin/python"]
    bench.seconds([*pip, "install", "-r", "requirements.txt"])
    timed = ["sh", "-c", 'OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 "$0" -c "$1"']
    commands: dict[str, Command] = {
        "a plain virtual environment": [*timed, venv / "bin/python", TIMED_IMPORT],
        "the image": contest.packjob("run", *timed, "python", TIMED_IMPORT),
    }
    times = defaultdict(list)
    for _ in range(IMPORT_ROUNDS):
        for name, command in commands.items():
            bench.seconds(command)
            times[name].append(float(bench.last_line))
    plain = statistics.median(times["a plain virtual environment"])
    for name, seconds in times.items():
        median = statistics.median(seconds)
        print(f"imports in {name:<28} {median:6.2f} s {median / plain:5.2f} x")
    return venv / "bin/python"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--docker", default="docker", help="a client that can use BuildKit")
    parser.add_argument("--rounds", type=int, default=3, help="0: only imports and floor")
    args = parser.parse_args()
    if not shutil.which("docker-registry"):
        sys.exit("This needs docker-registry, which Debian has in the package of that name.")
    with (
        installed() as bench,
        serving(bench.folder / "registry") as registry,
        engine.with_overlay2(bench.folder / "engine", args.docker),
    ):
        contest = Contest(bench, registry, args.docker)
        contest.prepare()
        try:
            race(contest, args.rounds)
        finally:
            listing = [args.docker, "images", "-q", "--filter", f"reference={registry.host}/*"]
            made = set(subprocess.check_output(listing, text=True).split())
            subprocess.run([args.docker, "rmi", "--force", *made], capture_output=True)
        python = imports(contest)
        (locked,) = json.loads((contest.project / "packjob.lock").read_text())["environments"]
        names = [each["file"] for each in locked["packages"] if each["source"] == "pypi"]
        floor.report([contest.project / "wheels" / name for name in names], python, bench)


if __name__ == "__main__":
    main()
