"""Load the shell scripts that a job script calls, and write those calls."""

import shlex
from importlib import resources

from packjob.backends.job_template import SUBMITTED, JobTemplate
from packjob.spec.resources import Resources
from packjob.spec.templating import templates
from packjob.spec.units import Unit

Line = list[str]


def text(package: str, name: str) -> str:
    """Return the script of that name in a backend's package, or else the shared one."""
    own = resources.files(package) / name
    return (own if own.is_file() else resources.files(__package__) / name).read_text()


def call(name: str, *arguments: object) -> Line:
    return ["sh", f"{SUBMITTED}/{name}", *map(str, arguments)]


def start_tasks(unit: Unit) -> list[Line]:
    """Return the stages that start several tasks, where the scheduler has no command for that."""
    if unit.tasks == 1:
        return []
    shares = [role.resources.gpus for role in unit.roles for _ in range(role.replicas)]
    gpu_counts = " ".join(map(str, shares)) if any(shares) else ""
    return [
        call("repeat.sh", unit.repeat),
        call("group.sh"),
        call("tasks.sh", unit.tasks // unit.resources.nodes, gpu_counts),
    ]


def filled(lines: list[Line], resources: Resources, place: str) -> list[Line]:
    """Fill in a site's templates. A line that names an unrequested resource is dropped."""
    words = ([templates.from_request(word, resources, place) for word in line] for line in lines)
    return [[word or "" for word in line] for line in words if None not in line]


def enter_unit_folder(job: JobTemplate, line_number: str) -> list[str]:
    """Return the lines that take a sweep's job to its unit's folder.

    `line_number` is shell arithmetic that gives the unit's line in units.tsv.
    """
    places = shlex.join([job.submitted, job.units_folder, job.from_unit(job.submitted)])
    return [
        "",
        "# The rest runs in the unit's folder.",
        f"set -- {places} $(({line_number}))",
        f". {job.submitted}/unit.sh",
    ]


def split_options(words: list[str]) -> list[Line]:
    """Split arguments into lines, each with one option and its values."""
    lines: list[Line] = []
    for word in words:
        if (word.startswith("-") and word != "-") or not lines:
            lines.append([])
        lines[-1].append(word)
    return lines
