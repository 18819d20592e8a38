"""A pool's census, from its slots. Those show the jobs of every access point."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from packjob.errors import InputError
from packjob.schedulers.census import Census, Claim, Node, Scope, ask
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


def read(host: Host, scope: Scope) -> Census:
    if scope.queue:
        raise InputError("--queue: HTCondor has no queues. Choose machines with --hosts PATTERN.")
    return parse(*(ask(host, *command).answer_of(command[0]) for command in (SLOTS, DEVICES)))


def parse(slots: str, devices: str) -> Census:
    census, described = Census([], []), _by_machine(devices)
    for name, ads in _by_machine(slots).items():
        for place, ad in enumerate(ads):  # a machine may only count its GPUs, and not name them
            named = _ids(ad.get("AssignedGPUs"))
            ad["ids"] = named or [f"{place}.{number}" for number in range(_number(ad, "GPUs"))]
        tops = [ad for ad in ads if ad.get("SlotType") != "Dynamic"]
        taken = [ad for ad in ads if ad.get("State") in _TAKEN and not _is_divisible(ad)]
        # A GPU that the admin has divided or repeated is listed once for each job that it takes.
        held = Counter(_assigned(taken))
        shares = Counter(_assigned(tops)) | held
        facts = {key.lower(): value for ad in described[name] for key, value in ad.items()}
        gpus = {gpu: _gpu(gpu, facts) for gpu in shares}
        census.nodes.append(_node(name, tops, taken, gpus, shares, held))
        for ad in taken:
            if owner := ad.get("RemoteOwner") or ad.get("RemoteUser"):
                own = ad["ids"]
                whole, parts = [g for g in own if shares[g] == 1], [g for g in own if shares[g] > 1]
                claim = Claim(owner.partition("@")[0], name, _number(ad, "Cpus"), whole, parts)
                census.claims.append(claim)
    return census


def _node(
    name: str,
    tops: Sequence[Ad],
    taken: Sequence[Ad],
    gpus: dict[str, Gpu],
    shares: Counter[str],
    held: Counter[str],
) -> Node:
    opened = [ad for ad in tops if _state(ad) not in _CLOSED]
    offline = {gpu for ad in tops for gpu in _ids(ad.get("OfflineGPUs"))}
    offered = set(_assigned(opened or tops)) - offline
    idle = offered - held.keys()

    def machine(ad: Ad, prefix: str, ids: Iterable[str]) -> Machine:
        cpus, memory, disk = (_number(ad, prefix + key) for key in ("Cpus", "Memory", "Disk"))
        return Machine(name, cpus, memory, disk >> 10, [gpus[gpu] for gpu in ids])

    # A partitionable slot does not list, in older versions, the GPUs that it has handed out.
    lent = held.keys() - set(_assigned(tops))
    slots = [machine(ad, "TotalSlot", {*ad["ids"], *lent}) for ad in tops]
    vacant = [ad for ad in opened if _is_divisible(ad) or ad.get("State") not in _TAKEN]
    return Node(
        name=name,
        status=_state(tops[0]) if tops and not opened else "Claimed" if taken else "Unclaimed",
        is_open=bool(opened),
        cpus=sum(slot.cpus for slot in slots),
        cpus_used=sum(_number(ad, "Cpus") for ad in taken),
        gpus=list(gpus.values()),
        gpus_exclusive=len(idle),
        gpus_shared=sum(max(held[gpu], 1) < shares[gpu] for gpu in offered),
        slots=slots,
        vacancies=[machine(ad, "", idle.intersection(ad["ids"])) for ad in vacant],
    )


def _gpu(name: str, facts: Ad) -> Gpu:
    """Its own ad, or else what a pool before 9.8 tells of this device or of all."""
    own = facts.get(f"gpus_{re.sub(r'[^a-z0-9]', '_', name.lower())}") or {}

    def fact(key: str) -> Any:
        older = (facts.get(f"{prefix}{key}".lower()) for prefix in ("GPUs_", name, "CUDA"))
        return own.get(key) or next(filter(None, older), None)

    cuda = (fact("MaxSupportedVersion") or 0) // 1000 or None
    return Gpu(fact("DeviceName") or "GPU", fact("GlobalMemoryMb"), fact("Capability"), cuda)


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


def _is_divisible(ad: Ad) -> bool:
    return bool(ad.get("SlotType") == "Partitionable")


def _assigned(ads: Iterable[Ad]) -> list[str]:
    return [gpu for ad in ads for gpu in ad["ids"]]


def _ids(listing: object) -> list[str]:
    if isinstance(listing, str):
        return listing.replace(",", " ").split()
    return listing if isinstance(listing, list) else []


def _number(ad: Ad, key: str) -> int:
    """An attribute may be missing, or an expression."""
    return int(value) if isinstance(value := ad.get(key), int | float) else 0
