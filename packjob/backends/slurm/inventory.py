"""Read a Slurm cluster's GPUs and their users from sinfo and scontrol."""

import functools
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from packjob.backends.inventory import (
    DEFAULT_QUEUE,
    UNNAMED,
    Allocation,
    Inventory,
    Node,
    Scope,
    check_count,
    query,
)
from packjob.backends.machines import Gpu, Machine
from packjob.backends.slurm import notation
from packjob.errors import InputError, suggestion
from packjob.transport.base import Transport


class _Row(NamedTuple):
    """Describes a node in one of its partitions, with sinfo's field names."""

    nodelist: str
    partition: str
    available: str
    time: str
    statelong: str
    cpusstate: str
    memory: str
    allocmem: str
    disk: str
    gres: str
    gresused: str
    features: str


NODES = ("sinfo", "--noheader", "--Node", f"--Format={','.join(f'{n}:|' for n in _Row._fields)}")
# squeue shows a job's GPUs only where they are accounted for, and never on which nodes they are.
JOBS = ("scontrol", "--all", "--oneliner", "--details", "show", "job")
_SETTINGS = ("SINFO_FORMAT", "SINFO_PARTITION", "SLURM_CLUSTERS")

# Of the marks after a state, these leave a node open: powered down, powering up, planned for.
_OPEN = re.compile(r"(idle|mixed|allocated|completing|planned)[~#+-]*")
# A job's name comes before these and may hold anything, so they are matched together.
_JOB = re.compile(r" UserId=(\S+)\(\d+\) GroupId=(.*)")
_SHARE = re.compile(r"(?:^| Nodes=)(\S+) CPU_IDs=(\S+) Mem=\d+(?: GRES(?:_IDX)?=(\S*))?")


def read(transport: Transport, scope: Scope) -> Inventory:
    nodes, jobs = (
        query(transport, *each, unset=_SETTINGS).output_of(each[0]) for each in (NODES, JOBS)
    )
    return parse(nodes, jobs, scope.queue)


def parse(nodes: str, jobs: str, queue: str | None) -> Inventory:
    fields = (line.strip().split("|")[: len(_Row._fields)] for line in nodes.splitlines())
    rows = [_Row(*map(str.strip, each)) for each in fields if len(each) == len(_Row._fields)]
    if nodes.strip() and not rows:
        raise ValueError(f'sinfo printed "{nodes.strip().splitlines()[0][:80]}"')
    known = {row.partition.removesuffix("*") for row in rows}
    wanted = set(queue.split(",")) if queue else known
    for name in sorted(wanted - known):
        raise InputError(f'--queue: there is no partition "{name}". {suggestion(name, known)}')
    by_node = defaultdict(list)
    for row in rows:
        if row.partition.removesuffix("*") in wanted:
            by_node[row.nodelist].append(row)
    allocations = list(_allocations(jobs, wanted if queue else None))
    return Inventory(list(map(_node, by_node.values())), allocations)


def _node(rows: Sequence[_Row]) -> Node:
    row, queues = rows[0], dict[str, int | None]()
    for each in rows:
        if each.available == "up":
            limit = notation.seconds(each.time)
            queues[each.partition.removesuffix("*")] = limit
            queues |= {DEFAULT_QUEUE: limit} if each.partition.endswith("*") else {}
    used, idle, _, cpus = map(int, row.cpusstate.split("/"))
    memory, taken, disk = (int(text.rstrip("+")) for text in (row.memory, row.allocmem, row.disk))
    gpus, free, shareable = _gpus(row.gres, row.gresused)
    # Where memory is not scheduled, a node reports 1 MiB.
    total, left = (memory, max(memory - taken, 0)) if memory > 1 else (None, None)
    return Node(
        name=row.nodelist,
        status=row.statelong if queues else f"{row.statelong}, partition {row.available}",
        is_open=bool(queues and _OPEN.fullmatch(row.statelong.lower())),
        cpus=cpus,
        cpus_used=used,
        gpus=gpus,
        gpus_exclusive=len(free),
        gpus_shared=shareable,
        slots=[Machine(row.nodelist, cpus, total, disk or None, gpus)],
        vacancies=[Machine(row.nodelist, idle, left, disk or None, free)],
        labels=row.features.split(","),
        queues=queues,
    )


@functools.cache
def _gpus(configured: str, used: str) -> tuple[list[Gpu], list[Gpu], int]:
    """Return all GPUs, those that nobody holds, and how many have a share left."""
    own, busy = notation.gres(configured), notation.gres(used)
    gpus = [
        Gpu(each.model or UNNAMED)
        for each in own
        if not each.is_share
        for _ in range(check_count(each.number))
    ]
    free, shareable = list(gpus), 0

    def of(model: str | None, among: list[Gpu]) -> list[Gpu]:
        return [gpu for gpu in among if model in (None, gpu.name)]

    for held in (each for each in busy if not each.is_share):
        for gpu in of(held.model, free)[: held.number]:
            free.remove(gpu)
    for shares in (each for each in own if each.is_share):
        each_has = max(shares.number // (len(of(shares.model, gpus)) or 1), 1)
        taken = [e for e in busy if e.is_share and shares.model in (None, e.model)]
        loads = [load for each in taken for load in _loads(each, each_has) if load[0]]
        shareable += max(len(of(shares.model, free)) - sum(n >= most for n, most in loads), 0)
        for gpu in of(shares.model, free)[: len(loads)]:
            free.remove(gpu)
    return gpus, free, shareable


def _loads(shares: notation.Gres, each_has: int) -> list[tuple[int, int]]:
    """Return each GPU's used and total shares. Given only a sum, fill one GPU after another."""
    if any(used for used, _ in shares.loads):
        return shares.loads
    return [(min(left, each_has), each_has) for left in range(shares.number, 0, -each_has)]


def _allocations(jobs: str, partitions: Container[str] | None) -> Iterator[Allocation]:
    for job in _JOB.finditer(jobs):
        user, rest = job.groups()
        # What the user wrote, such as a comment or a command, comes after MinCPUsNode.
        facts, _, shares = rest.partition(" MinCPUsNode=")[0].partition(" Nodes=")
        partition = facts.partition(" Partition=")[2].partition(" ")[0]
        if " JobState=RUNNING " in facts and (partitions is None or partition in partitions):
            for hosts, cpus, listing in _SHARE.findall(shares):
                count, held = len(notation.numbers(cpus)), _held(listing) if listing else ()
                yield from (Allocation(user, host, count, *held) for host in notation.hosts(hosts))


def _held(listing: str) -> tuple[list[object], list[object]]:
    """Return whole GPUs and shared ones. One that has no index counts as distinct."""
    whole, parts = list[object](), list[object]()
    for each in notation.gres(listing):
        count = min(each.number, 1) if each.is_share else each.number
        (parts if each.is_share else whole).extend(each.indices or (object() for _ in range(count)))
    return whole, parts
