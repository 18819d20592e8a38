"""How long packjob takes when it has nothing to do, against a bare start of the same Python."""

import shutil
import statistics

from benchmarks.bench import REPOSITORY, Command, installed

ROUNDS = 30


def main() -> None:
    with installed() as bench:
        project, packjob = bench.folder / "project", bench.program("packjob")
        for name in ("train.py", "requirements.txt", "packjob.yaml"):
            shutil.copy(REPOSITORY / "examples/digits" / name, project)
        bench.seconds([packjob, "build"])
        blobs = set((bench.folder / "cache/blobs").iterdir())

        commands: dict[str, Command] = {
            "python -c pass": [bench.program("python"), "-c", "pass"],
            "packjob --help": [packjob, "--help"],
            "build, nothing changed": [packjob, "build"],
            "build, after a code edit": [packjob, "build"],
        }
        times: dict[str, list[float]] = {name: [] for name in commands}
        for number in range(ROUNDS):  # in turns, so that a busy moment slows all alike
            for name, command in commands.items():
                if "edit" in name:
                    (project / "train.py").write_text(f"print({number})\n")
                times[name].append(bench.seconds(command))

        bare = statistics.median(times["python -c pass"])
        for name, seconds in times.items():
            median = statistics.median(seconds)
            print(f"{name:<26} {median * 1000:6.0f} ms {median / bare:6.1f} x")
        print(f"new blobs: {len(set((bench.folder / 'cache/blobs').iterdir()) - blobs)}")


if __name__ == "__main__":
    main()
