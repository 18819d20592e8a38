"""Read the jobs of a submit file."""

import re
from collections.abc import Iterator

from packjob.importers.htcondor import queues, translation
from packjob.importers.htcondor.description import Description
from packjob.importers.htcondor.macros import Macros
from packjob.importers.htcondor.statements import Queue, Statements
from packjob.importers.job import Job, Line, Notes

_PROGRAMS = {"executable", "cmd", "shell", "docker_image", "container_image"}
_COUNTERS = ("step", "itemindex")
_UNUSED = "Left out: packjob does not import this command, and no imported command uses it."


def read(file: str, source: str, notes: Notes) -> list[Job]:
    macros, taken = Macros(notes), set[str]()
    jobs, final = list[Job](), dict[str, tuple[str, Line]]()
    cluster, first, executable = 0, 0, None
    for queue in _queues(file, source, macros, notes):
        if not _PROGRAMS & {*macros.definitions, *re.findall(r"\w+", queue.head.lower())}:
            raise Line(file, 0, "").error(
                "it has no `executable`, #SBATCH or #BSUB line. "
                "Give a submit file, the output of `condor_q -json`, or a batch script."
            )
        if (current := macros.raw("executable") or "") != executable:
            cluster, first, executable = cluster + 1, len(jobs), current
        for point in queues.points(queue, macros, len(jobs), notes):
            process = len(jobs) - first
            macros.live = _built_in(file, cluster, process, point) | point
            # A queue variable with the name of a command sets that command.
            listed = {name: (f"$({name})", queue.line) for name in point}
            job = Description(macros.definitions | listed, macros.expand, notes)
            items = {name: value for name, value in point.items() if name not in _COUNTERS}
            counters = {"process": str(process)} | {name: point[name] for name in _COUNTERS}
            jobs.append(Job(translation.keys(job), items | counters))
            taken |= job.taken
        macros.live, final = {}, dict(macros.definitions)
    for name, (_, line) in macros.definitions.items():
        if name not in final or final[name][1] != line:
            notes.add(line, "Left out: it comes after the last queue statement.")
        elif name not in taken and name not in macros.used:
            notes.add(line, _UNUSED)
    return jobs


def _queues(file: str, source: str, macros: Macros, notes: Notes) -> Iterator[Queue]:
    """Yield the queue statements. A file without one makes one job."""
    last = None
    for last in Statements(macros, notes).queues(file, source):
        yield last
    if last is None:
        yield Queue(Line(file, 0, ""), "", [])


def _built_in(file: str, cluster: int, process: int, point: dict[str, str]) -> dict[str, str]:
    return {
        **dict.fromkeys(["process", "procid"], str(process)),
        **dict.fromkeys(["cluster", "clusterid"], str(cluster)),
        "jobid": f"{cluster}.{process}",
        "row": point["itemindex"],
        "submit_file": file,
    }
