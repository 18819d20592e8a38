"""Name the folders in which `bisect` keeps its runs, after the ends of two runs' names."""

from pathlib import Path

from packjob import folders


def folder_of(project: Path, good: str, bad: str) -> Path:
    return project / folders.RUNS / f"bisect-{_end(good)}-{_end(bad)}"


def of_run(run: Path) -> list[list[str]]:
    """Return the good and the bad end of each bisection that starts from this run."""
    pairs = (path.name.split("-")[1:] for path in sorted(run.parent.glob("bisect-*-*")))
    return [pair for pair in pairs if _end(run.name) in pair]


def _end(name: str) -> str:
    return Path(name).name.rpartition("-")[2]
