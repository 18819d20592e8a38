"""The shell scripts that a job's own script calls."""

import shlex
from importlib import resources

from packjob.backends.job_template import SUBMITTED, JobTemplate

Line = list[str]


def text(package: str, name: str) -> str:
    """A scheduler's own script of that name, or else the one that they share."""
    own = resources.files(package) / name
    return (own if own.is_file() else resources.files(__package__) / name).read_text()


def call(name: str, *arguments: object) -> Line:
    return ["sh", f"{SUBMITTED}/{name}", *map(str, arguments)]


def into_unit(job: JobTemplate, line_number: str) -> list[str]:
    """`line_number` is shell arithmetic for the unit's line in its part's list."""
    places = shlex.join([job.submitted, job.units_folder, job.from_unit(job.submitted)])
    return [
        "",
        "# The rest runs in the unit's folder.",
        f"set -- {places} $(({line_number}))",
        f". {job.submitted}/unit.sh",
    ]


def paired(words: list[str]) -> list[Line]:
    """An option's value stays on its line."""
    lines: list[Line] = []
    for word in words:
        if (word.startswith("-") and word != "-") or not lines:
            lines.append([])
        lines[-1].append(word)
    return lines
