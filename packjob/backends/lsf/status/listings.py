"""The tables that bhosts and bjobs print. Values overflow their columns, so blanks divide them."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from packjob.backends.inventory import check_count
from packjob.backends.machines import Gpu
from packjob.spec.parsing import quantities

HOST_COLUMNS = ("HOST_NAME", "STATUS", "MAX", "NJOBS")
JOB_COLUMNS = ("JOBID", "USER", "STAT", "QUEUE", "EXEC_HOST")

# A job's name may hold blanks, and a time does, so no later column can be found.
_RAGGED = re.compile(r"JOB_NAME|COMMAND|.*_TIME")
_SIZE = re.compile(r"[\d.]+[KMGT]B?", re.I)
_JOB_IDS = re.compile(r"-|\d+(\[[\d,:-]+\])?(,\d+(\[[\d,:-]+\])?)*,?")
_JOB_ID = re.compile(r"(\d+)(?:\[.*?\])?")


@dataclass
class Devices:
    """One host's block in `bhosts -gpu -l`."""

    count: int = 0
    shared_available: int = 0
    exclusive_available: int = 0
    gpus: dict[str, Gpu] = field(default_factory=dict)  # by id
    held: set[str] = field(default_factory=set)
    jobs: list[tuple[str, bool, str]] = field(default_factory=list)  # GPU, is exclusive, job


def rows(table: str, columns: Sequence[str]) -> list[tuple[str, ...]] | None:
    """None if the table lacks one of the columns."""
    lines = iter(table.splitlines())
    for header in (line.upper().split() for line in lines):
        if columns[0] in header:
            sound = header[: next((n for n, h in enumerate(header) if _RAGGED.fullmatch(h)), None)]
            if not set(columns) <= set(sound):
                return None
            places = list(map(sound.index, columns))
            pick, last = itemgetter(*places), max(places)
            split = (line.split(None, last + 1) for line in lines)
            return [pick(words) for words in split if len(words) > last]
    return None


@functools.cache
def slots(exec_host: str) -> dict[str, int]:
    """4*a:b and a:a:a:a:b are the same."""
    found: dict[str, int] = {}
    for part in exec_host.lower().split(":"):
        count, _, host = part.rpartition("*")
        found[host] = found.get(host, 0) + (int(count) if count.isdecimal() else 1)
    return found


def base_id(job: str) -> str:
    """An array's elements share it."""
    return job.partition("[")[0]


def devices(listing: str) -> dict[str, Devices]:
    """By host. Rows are known by their shape, since no manual gives these tables' headers."""
    found: dict[str, Devices] = {}
    own, summary = Devices(), list[str]()
    for words in filter(None, map(str.split, listing.splitlines())):
        first = words[0].upper()
        if first.startswith("HOST:"):
            own = found.setdefault("".join(words)[len("HOST:") :].lower(), Devices())
        elif first == "NGPUS":
            summary = [word.upper() for word in words]
        elif summary:
            counts = {n: int(w) for n, w in zip(summary, words, strict=False) if w.isdecimal()}
            own.count, summary = check_count(counts.get("NGPUS", 0)), []
            own.shared_available = counts.get("NGPUS_SHARED_AVAIL", 0)
            own.exclusive_available = counts.get("NGPUS_EXCLUSIVE_AVAIL", 0)
        elif first.isdecimal() and len(words) > 3:
            _note(own, *words[:4])
    return found


def queue_hosts(description: str) -> Iterator[str]:
    """The hosts and groups that `bqueues -l` names, and none if the queue has them all."""
    found = re.search(r"^\s*HOSTS:(.*)", description, re.M)
    names = [re.sub(r"[/!]*(\+\d+)?$", "", word) for word in found[1].split()] if found else []
    if not {"all", "others"} & set(names):
        yield from (name for name in names if not name.startswith("~"))


def _note(own: Devices, gpu: str, second: str, third: str, fourth: str) -> None:
    if len(second) <= len("yes") and _JOB_IDS.fullmatch(third):
        if (second, third, fourth) != ("-", "-", "-"):
            own.held.add(gpu)
        is_exclusive = second[0] in "Yy"
        own.jobs += [(gpu, is_exclusive, job) for job in _JOB_ID.findall(third)]
    elif gpu not in own.gpus and (described := _described(second, third, fourth)):
        own.gpus[gpu] = described


@functools.cache
def _described(model: str, memory: str, factor: str) -> Gpu | None:
    """None for a row with two sizes, which are the used and the reserved memory."""
    if not _SIZE.fullmatch(memory) or _SIZE.fullmatch(factor):
        return None
    capability = float(factor) if re.fullmatch(r"\d+\.\d", factor) else None
    try:
        return Gpu(model, quantities.mebibytes(memory), capability)
    except ValueError:
        return Gpu(model, None, capability)
