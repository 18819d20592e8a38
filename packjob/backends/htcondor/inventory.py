"""Read a pool's GPUs from its slots, which show the jobs of every access point."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from packjob.backends.inventory import (
    UNNAMED,
    Allocation,
    Inventory,
    Node,
    Scope,
    check_count,
    query,
)
from packjob.backends.machines import Gpu, Machine
from packjob.errors import InputError
from packjob.transport.base import Transport

_SIZES = ("Cpus", "Memory", "Disk")
# START is not evaluated: with no job at hand, a condition on the job would look false.
COLUMNS = (
    *("Machine", "SlotType", "State", "unparse(Start)", "Offline", "RemoteOwner"),
    *("GPUs", "AssignedGPUs", "OfflineGPUs", *_SIZES, *(f"TotalSlot{size}" for size in _SIZES)),
)
# A backfill slot offers the same hardware a second time, and its job gives way to any other.
_IS_REAL = "BackfillSlot =!= true"
SLOTS = ("condor_status", "-constraint", _IS_REAL, "-autoformat:t", *COLUMNS)
# Each GPU is an attribute under its own name, so it takes whole ads to describe them.
DEVICES = (
    *("condor_status", "-json", "-constraint"),
    f"{_IS_REAL} && DynamicSlot =!= true && TotalSlotGPUs > 0",
)

_UNSET = "undefined"
_TAKEN = ("Claimed", "Matched", "Preempting")
_CLOSED = ("Drained", "Owner", "Offline")


class _Slot(NamedTuple):
    is_dynamic: bool
    is_taken: bool
    state: str
    owner: str
    cpus: int
    gpus: list[str]
    offline_gpus: str
    sizes: list[str]  # those that it has left, and then its whole ones


def read(transport: Transport, scope: Scope) -> Inventory:
    if scope.queue:
        raise InputError("--queue: HTCondor has no queues. Choose machines with --hosts PATTERN.")
    return parse(
        *(query(transport, *command).output_of(command[0]) for command in (SLOTS, DEVICES))
    )


def parse(listing: str, devices: str) -> Inventory:
    machines, facts = defaultdict(list), defaultdict[str, dict[str, Any]](dict)
    for name, slot in _slots(listing):
        machines[name].append(slot)
    for ad in json.loads(devices.strip() or "[]"):
        facts[ad.get("Machine")].update(ad)
    inventory = Inventory([], [])
    for name, slots in machines.items():
        # A GPU that the admin has divided or repeated is listed once for each job that it takes.
        held = Counter(gpu for slot in slots if slot.is_taken for gpu in slot.gpus)
        shares = Counter(gpu for slot in slots if not slot.is_dynamic for gpu in slot.gpus) | held
        gpus = {gpu: _gpu(gpu, facts[name]) for gpu in shares}
        inventory.nodes.append(_node(name, slots, gpus, shares, held))
        for slot in slots:
            if slot.is_taken and slot.owner != _UNSET:
                whole = slot.gpus and [gpu for gpu in slot.gpus if shares[gpu] == 1]
                parts = slot.gpus and [gpu for gpu in slot.gpus if shares[gpu] > 1]
                inventory.allocations.append(Allocation(slot.owner, name, slot.cpus, whole, parts))
    return inventory


def _slots(listing: str) -> Iterator[tuple[str, _Slot]]:
    """Yield each slot with the name of its machine."""
    for place, line in enumerate(filter(None, map(str.strip, listing.splitlines()))):
        if len(row := line.split("\t")) != len(COLUMNS):
            raise ValueError(f'condor_status printed "{line[:80]}"')
        name, kind, state, start, offline, owner, count, ids, offline_ids, *sizes = row
        is_taken = kind != "Partitionable" and state in _TAKEN
        if offline == "true":
            state = "Offline"
        elif start == "false" and state != "Drained":
            state = "Owner"
        # A machine may only count its GPUs, and then they are given names.
        gpus = _ids(ids) or [f"{place}.{number}" for number in range(check_count(_number(count)))]
        user, cpus = owner.partition("@")[0], _number(sizes[0])
        yield name, _Slot(kind == "Dynamic", is_taken, state, user, cpus, gpus, offline_ids, sizes)


def _node(
    name: str, slots: list[_Slot], gpus: dict[str, Gpu], shares: Counter[str], held: Counter[str]
) -> Node:
    tops = [slot for slot in slots if not slot.is_dynamic]
    opened = [slot for slot in tops if slot.state not in _CLOSED]
    offline = {gpu for slot in tops for gpu in _ids(slot.offline_gpus)}
    offered = {gpu for slot in opened or tops for gpu in slot.gpus} - offline
    idle, used = offered - held.keys(), sum(slot.cpus for slot in slots if slot.is_taken)

    def machine(sizes: list[str], ids: set[str]) -> Machine:
        cpus, memory_mib, disk_kib = map(_number, sizes)
        return Machine(name, cpus, memory_mib, disk_kib >> 10, [gpus[gpu] for gpu in ids])

    # A partitionable slot need not list the GPUs that it has handed out.
    handed_out = held.keys() - {gpu for slot in tops for gpu in slot.gpus}
    machines = [machine(slot.sizes[3:], {*slot.gpus, *handed_out}) for slot in tops]
    return Node(
        name=name,
        status=tops[0].state if tops and not opened else "Claimed" if used else "Unclaimed",
        is_open=bool(opened),
        cpus=sum(each.cpus for each in machines),
        cpus_used=used,
        gpus=list(gpus.values()),
        gpus_exclusive=len(idle),
        gpus_shared=sum(max(held[gpu], 1) < shares[gpu] for gpu in offered),
        slots=machines,
        vacancies=[machine(s.sizes[:3], idle & {*s.gpus}) for s in opened if not s.is_taken],
    )


def _gpu(name: str, facts: dict[str, Any]) -> Gpu:
    """Describe a GPU from its own ad, or from the attributes that pools before 9.8 use."""
    own = facts.get(f"GPUs_{name.replace('-', '_')}") or {}
    model, memory, capability, cuda = (
        own.get(key) or facts.get(f"GPUs_{key}") or facts.get(name + key) or facts.get(f"CUDA{key}")
        for key in ("DeviceName", "GlobalMemoryMb", "Capability", "MaxSupportedVersion")
    )
    return Gpu(model or UNNAMED, memory, capability, (cuda or 0) // 1000 or None)


def _ids(listing: str) -> list[str]:
    """Parse GPU ids from a string with commas, or from a list of strings."""
    return [] if listing == _UNSET else re.findall(r'[^\s,"{}]+', listing)


def _number(text: str) -> int:
    return 0 if text in (_UNSET, "error") else int(float(text))
