"""Parse the tables of bhosts and bjobs. Values overflow their columns, so spaces divide them."""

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

# These columns may contain spaces, so the columns after them cannot be found.
_HAS_SPACES = re.compile(r"JOB_NAME|COMMAND|.*_TIME")
_SIZE = re.compile(r"[\d.]+[KMGT]B?", re.I)
_JOB_IDS = re.compile(r"-|\d+(\[[\d,:-]+\])?(,\d+(\[[\d,:-]+\])?)*,?")
_JOB_ID = re.compile(r"(\d+)(?:\[.*?\])?")


@dataclass
class Devices:
    """The GPUs of one host, from its block in `bhosts -gpu -l`."""

    count: int = 0
    shared_available: int = 0
    exclusive_available: int = 0
    gpus: dict[str, Gpu] = field(default_factory=dict)  # by id
    held: set[str] = field(default_factory=set)
    jobs: list[tuple[str, bool, str]] = field(default_factory=list)  # GPU, is exclusive, job


def rows(table: str, columns: Sequence[str]) -> list[tuple[str, ...]] | None:
    """Return the named columns of each row, or None if the table lacks one of them."""
    lines = iter(table.splitlines())
    for header in (line.upper().split() for line in lines):
        if columns[0] in header:
            usable = header[
                : next((n for n, h in enumerate(header) if _HAS_SPACES.fullmatch(h)), None)
            ]
            if not set(columns) <= set(usable):
                return None
            indexes = list(map(usable.index, columns))
            pick, last = itemgetter(*indexes), max(indexes)
            split = (line.split(None, last + 1) for line in lines)
            return [pick(words) for words in split if len(words) > last]
    return None


@functools.cache
def slots(exec_host: str) -> dict[str, int]:
    """Count the slots on each host. 4*a:b and a:a:a:a:b mean the same."""
    found: dict[str, int] = {}
    for part in exec_host.lower().split(":"):
        count, _, host = part.rpartition("*")
        found[host] = found.get(host, 0) + (int(count) if count.isdecimal() else 1)
    return found


def base_id(job: str) -> str:
    """Return the id that all elements of an array share."""
    return job.partition("[")[0]


def devices(listing: str) -> dict[str, Devices]:
    """Return the GPUs by host. Rows are recognised by shape, since no manual gives the headers."""
    found: dict[str, Devices] = {}
    host_devices, summary = Devices(), list[str]()
    for words in filter(None, map(str.split, listing.splitlines())):
        first = words[0].upper()
        if first.startswith("HOST:"):
            host_devices = found.setdefault("".join(words)[len("HOST:") :].lower(), Devices())
        elif first == "NGPUS":
            summary = [word.upper() for word in words]
        elif summary:
            counts = {n: int(w) for n, w in zip(summary, words, strict=False) if w.isdecimal()}
            host_devices.count, summary = check_count(counts.get("NGPUS", 0)), []
            host_devices.shared_available = counts.get("NGPUS_SHARED_AVAIL", 0)
            host_devices.exclusive_available = counts.get("NGPUS_EXCLUSIVE_AVAIL", 0)
        elif first.isdecimal() and len(words) > 3:
            _add_row(host_devices, *words[:4])
    return found


def queue_hosts(description: str) -> Iterator[str]:
    """Yield the hosts and groups that `bqueues -l` names, or none if the queue uses all hosts."""
    found = re.search(r"^\s*HOSTS:(.*)", description, re.M)
    names = [re.sub(r"[/!]*(\+\d+)?$", "", word) for word in found[1].split()] if found else []
    if not {"all", "others"} & set(names):
        yield from (name for name in names if not name.startswith("~"))


def _add_row(host_devices: Devices, gpu: str, second: str, third: str, fourth: str) -> None:
    if len(second) <= len("yes") and _JOB_IDS.fullmatch(third):
        if (second, third, fourth) != ("-", "-", "-"):
            host_devices.held.add(gpu)
        is_exclusive = second[0] in "Yy"
        host_devices.jobs += [(gpu, is_exclusive, job) for job in _JOB_ID.findall(third)]
    elif gpu not in host_devices.gpus and (parsed := _parse_gpu(second, third, fourth)):
        host_devices.gpus[gpu] = parsed


@functools.cache
def _parse_gpu(model: str, memory: str, factor: str) -> Gpu | None:
    """Parse a GPU's row. Return None for a row of two sizes: the used and the reserved memory."""
    if not _SIZE.fullmatch(memory) or _SIZE.fullmatch(factor):
        return None
    capability = float(factor) if re.fullmatch(r"\d+\.\d", factor) else None
    try:
        return Gpu(model, quantities.mebibytes(memory), capability)
    except ValueError:
        return Gpu(model, None, capability)
