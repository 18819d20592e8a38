"""Read an LSF cluster's GPUs. Three commands suffice, and others only refine their output."""

import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace

from packjob.backends.inventory import UNNAMED, Allocation, Inventory, Node, Scope, is_named, query
from packjob.backends.lsf.status import listings
from packjob.backends.lsf.status.listings import HOST_COLUMNS, JOB_COLUMNS, Devices
from packjob.backends.machines import Gpu, Machine
from packjob.errors import InputError
from packjob.transport.base import Transport

Row = tuple[str, ...]
Job = tuple[str, str, dict[str, int]]  # its id, its user, and its slots by host

_FORMATS = ("LSB_BHOSTS_FORMAT", "LSB_BJOBS_FORMAT")
_NO_JOBS = re.compile(r"No (\w+ )?job found", re.I)
_NAME = re.compile(r"\w[\w.-]*")
_UNKNOWN = "unknown"


def read(transport: Transport, scope: Scope) -> Inventory:
    hosts = _of_hosts(_table(transport, ["bhosts"], HOST_COLUMNS))
    jobs = _table(transport, ["bjobs", "-X", "-u", "all"], JOB_COLUMNS)
    reply = query(transport, "bhosts", "-gpu", "-l", unset=_FORMATS)
    devices = listings.devices(reply.stdout)
    notes = [] if devices else [f"LSF reports no GPUs: {reply.cause[:200]}"]

    running = [
        (listings.base_id(job), user, listings.slots(exec_host))
        for job, user, state, queue, exec_host in jobs
        if state.upper() == "RUN" and scope.queue in (None, queue)
    ]
    seen = {*devices, *(name for _, _, slots in running for name in slots)}
    # A condensed group is one row, under the group's name. HOST@CLUSTER is none of this cluster's.
    if any("@" not in name for name in seen - _names(hosts)):
        hosts = _members(transport, []) or hosts
    if hidden := sorted(devices.keys() - _names(hosts)):
        notes.append(f"bhosts does not list {', '.join(hidden[:3])}, so the status is not known.")
        hosts += [(name, _UNKNOWN, "-", "-") for name in hidden]

    if scope.queue:
        if (members := _of_queue(transport, scope.queue)) is None:
            notes.append(f"LSF does not list the hosts of {scope.queue}, so all are shown.")
        hosts = [row for row in hosts if not members or row[0].lower() in members]
    nodes = [_node(row, devices.get(row[0].lower(), Devices())) for row in hosts]
    return Inventory(
        _labelled(transport, nodes, scope.hosts), _allocations(running, devices, nodes), notes
    )


def _node(row: Row, own: Devices) -> Node:
    name, status, most, in_use = row
    cpus, used = int(most) if most.isdecimal() else None, int(in_use) if in_use.isdecimal() else 0
    ids = sorted([*own.gpus, *map(str, range(len(own.gpus), own.count))], key=own.held.__contains__)
    gpus = [own.gpus.get(each, Gpu(UNNAMED)) for each in ids]
    slot = Machine(name, sys.maxsize if cpus is None else cpus, None, None, gpus)
    vacancy = replace(slot, cpus=max(slot.cpus - used, 0), gpus=gpus[: own.exclusive_available])
    return Node(
        name=name,
        status=status,
        is_open=status.lower() == "ok",
        cpus=cpus,
        cpus_used=used,
        gpus=gpus,
        gpus_exclusive=own.exclusive_available,
        gpus_shared=own.shared_available,
        slots=[slot],
        vacancies=[vacancy],
    )


def _allocations(
    jobs: Sequence[Job], devices: dict[str, Devices], nodes: Sequence[Node]
) -> list[Allocation]:
    spelling = {node.name.lower(): node.name for node in nodes}
    owners = {job: user for job, user, _ in jobs}
    allocations = [
        Allocation(user, spelling[name], count)
        for _, user, slots in jobs
        for name, count in slots.items()
        if name in spelling
    ]
    for name in devices.keys() & spelling.keys():
        for gpu, is_exclusive, job in devices[name].jobs:
            if job in owners:
                held = ([gpu], []) if is_exclusive else ([], [gpu])
                allocations.append(Allocation(owners[job], spelling[name], 0, *held))
    return allocations


def _table(transport: Transport, command: Sequence[str], columns: Sequence[str]) -> list[Row]:
    """Read a table. A site may have changed the default columns, which only `-o` overrides."""
    program, *flags = command
    for layout in (["-w"], ["-o", " ".join(columns).lower()]):
        reply = query(transport, program, *layout, *flags, unset=_FORMATS)
        if (rows := listings.rows(reply.stdout, columns)) is not None and not reply.code:
            return rows
        is_silent = not (reply.code or reply.stdout.strip())
        if is_silent or _NO_JOBS.search(reply.stdout + reply.stderr):  # with either exit code
            return []
        reply.output_of(program)
    raise ValueError(f'{program} printed "{reply.cause[:80]}"')


def _members(transport: Transport, groups: Sequence[str]) -> list[Row]:
    """Return the hosts of those groups or of the cluster, or none if LSF does not list them."""
    reply = query(transport, "bhosts", "-w", "-X", *groups, unset=_FORMATS)
    return _of_hosts(listings.rows(reply.stdout, HOST_COLUMNS) or [])


def _of_hosts(rows: Iterable[Row]) -> list[Row]:
    """Drop the remarks that a site's wrapper may add."""
    return [row for row in rows if all(each == "-" or each.isdecimal() for each in row[2:])]


def _of_queue(transport: Transport, queue: str) -> set[str] | None:
    """Return a queue's hosts: an empty set if it has all, and None if LSF does not list them."""
    reply = transport.run(".", ["bqueues", "-l", queue]) if _NAME.fullmatch(queue) else None
    if reply is None or "no such queue" in reply.cause.lower():
        raise InputError(f'--queue: there is no queue "{queue}". `bqueues` lists them.')
    if reply.code or "HOSTS:" not in reply.stdout:
        return None
    groups = list(listings.queue_hosts(reply.stdout))
    return (_names(_members(transport, groups)) or None) if groups else set()


def _labelled(transport: Transport, nodes: list[Node], words: Iterable[str]) -> list[Node]:
    """Label the nodes with those of the words that are their host groups."""
    groups = {
        word: _names(_members(transport, [word]))
        for word in words
        if _NAME.fullmatch(word) and not any(is_named(node.name, word) for node in nodes)
    }
    if not groups:
        return nodes
    return [
        replace(node, labels=[g for g in groups if node.name.lower() in groups[g]])
        for node in nodes
    ]


def _names(hosts: Iterable[Row]) -> set[str]:
    return {row[0].lower() for row in hosts}
