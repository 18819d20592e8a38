"""A pool's census, from its slots. Those show the jobs of every access point."""

import json
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from packjob.errors import InputError
from packjob.schedulers.census import UNNAMED, Census, Claim, Node, Scope, ask
from packjob.schedulers.hosts.host import Host
from packjob.schedulers.scheduler import Gpu, Machine

Ad = dict[str, Any]

_ATTRIBUTES = (
    *("Machine", "SlotType", "State", "Start", "Offline", "RemoteOwner", "RemoteUser"),
    *("Cpus", "Memory", "Disk", "TotalSlotCpus", "TotalSlotMemory", "TotalSlotDisk"),
    *("GPUs", "AssignedGPUs", "OfflineGPUs"),
)
# A backfill slot offers the same hardware a second time, and its job gives way to any other.
_IS_REAL = "BackfillSlot =!= true"
_STATUS = ("condor_status", "-json", "-constraint")
SLOTS = (*_STATUS, _IS_REAL, "-attributes", ",".join(_ATTRIBUTES))
# Each GPU is an attribute under its own name, so it takes whole ads to describe them.
DEVICES = (*_STATUS, f"{_IS_REAL} && DynamicSlot =!= true && TotalSlotGPUs > 0")

_TAKEN = ("Claimed", "Matched", "Preempting")
_CLOSED = ("Drained", "Owner", "Offline")


class _Slot(NamedTuple):
    ad: Ad
    is_dynamic: bool
    is_taken: bool
    cpus: int
    gpus: list[str]


def read(host: Host, scope: Scope) -> Census:
    if scope.queue:
        raise InputError("--queue: HTCondor has no queues. Choose machines with --hosts PATTERN.")
    return parse(*(ask(host, *command).answer_of(command[0]) for command in (SLOTS, DEVICES)))


def parse(slots: str, devices: str) -> Census:
    census, whole_ads = Census([], []), _by_machine(devices)
    for name, ads in _by_machine(slots).items():
        own = [_slot(ad, place) for place, ad in enumerate(ads)]
        # A GPU that the admin has divided or repeated is listed once for each job that it takes.
        held = Counter(gpu for slot in own if slot.is_taken for gpu in slot.gpus)
        shares = Counter(gpu for slot in own if not slot.is_dynamic for gpu in slot.gpus) | held
        facts = {key: value for ad in whole_ads[name] for key, value in ad.items()}
        gpus = {gpu: _gpu(gpu, facts) for gpu in shares}
        census.nodes.append(_node(name, own, gpus, shares, held))
        for slot in own:
            if slot.is_taken and (owner := slot.ad.get("RemoteOwner") or slot.ad.get("RemoteUser")):
                whole = [gpu for gpu in slot.gpus if shares[gpu] == 1]
                parts = [gpu for gpu in slot.gpus if shares[gpu] > 1]
                census.claims.append(Claim(owner.partition("@")[0], name, slot.cpus, whole, parts))
    return census


def _slot(ad: Ad, place: int) -> _Slot:
    """A machine may only count its GPUs, and then they are given names."""
    kind, gpus = ad.get("SlotType"), _ids(ad.get("AssignedGPUs"))
    if ad.get("GPUs") and not gpus:
        gpus = [f"{place}.{number}" for number in range(_number(ad, "GPUs"))]
    is_taken = kind != "Partitionable" and ad.get("State") in _TAKEN
    return _Slot(ad, kind == "Dynamic", is_taken, _number(ad, "Cpus"), gpus)


def _node(
    name: str, slots: list[_Slot], gpus: dict[str, Gpu], shares: Counter[str], held: Counter[str]
) -> Node:
    tops = [slot for slot in slots if not slot.is_dynamic]
    opened = [slot for slot in tops if _state(slot.ad) not in _CLOSED]
    offline = {gpu for slot in tops for gpu in _ids(slot.ad.get("OfflineGPUs"))}
    offered = {gpu for slot in opened or tops for gpu in slot.gpus} - offline
    idle, used = offered - held.keys(), sum(slot.cpus for slot in slots if slot.is_taken)

    def machine(slot: _Slot, prefix: str, ids: set[str]) -> Machine:
        cpus, memory, disk = (_number(slot.ad, prefix + key) for key in ("Cpus", "Memory", "Disk"))
        return Machine(name, cpus, memory, disk >> 10, [gpus[gpu] for gpu in ids])

    # A partitionable slot need not list the GPUs that it has handed out.
    lent = held.keys() - {gpu for slot in tops for gpu in slot.gpus}
    machines = [machine(slot, "TotalSlot", {*slot.gpus, *lent}) for slot in tops]
    return Node(
        name=name,
        status=_state(tops[0].ad) if tops and not opened else "Claimed" if used else "Unclaimed",
        is_open=bool(opened),
        cpus=sum(each.cpus for each in machines),
        cpus_used=used,
        gpus=list(gpus.values()),
        gpus_exclusive=len(idle),
        gpus_shared=sum(max(held[gpu], 1) < shares[gpu] for gpu in offered),
        slots=machines,
        vacancies=[machine(s, "", idle.intersection(s.gpus)) for s in opened if not s.is_taken],
    )


def _gpu(name: str, facts: Ad) -> Gpu:
    """From its own ad, or else from what a pool before 9.8 tells of this device or of all."""
    own = facts.get(f"GPUs_{name.replace('-', '_')}") or {}
    model, memory, capability, cuda = (
        own.get(key) or facts.get(f"GPUs_{key}") or facts.get(name + key) or facts.get(f"CUDA{key}")
        for key in ("DeviceName", "GlobalMemoryMb", "Capability", "MaxSupportedVersion")
    )
    return Gpu(model or UNNAMED, memory, capability, (cuda or 0) // 1000 or None)


def _by_machine(answer: str) -> defaultdict[str, list[Ad]]:
    found = defaultdict(list)
    for ad in json.loads(answer.strip() or "[]"):
        found[ad.get("Machine", "")].append(ad)
    return found


def _state(ad: Ad) -> str:
    if ad.get("Offline") is True:
        return "Offline"
    state = str(ad.get("State"))
    return "Owner" if ad.get("Start") is False and state != "Drained" else state


def _ids(listing: object) -> list[str]:
    if isinstance(listing, str):
        return listing.replace(",", " ").split()
    return listing if isinstance(listing, list) else []


def _number(ad: Ad, key: str) -> int:
    """An attribute may be missing, or an expression."""
    return int(value) if isinstance(value := ad.get(key), (int, float)) else 0
