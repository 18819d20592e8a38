"""Which of a namespace's volume claims is to hold the store."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from packjob.backends.cluster_info import Setting
from packjob.backends.kubernetes.client.kubectl import Kubectl, Object
from packjob.errors import InputError, suggestion

OWN = "packjob"
MANY, ONCE = "ReadWriteMany", "ReadWriteOnce"

_KEY = "kubernetes.claim"
_REASON = "The volume claim that keeps runs' logs and outputs until they are fetched."
_MANIFEST = f"""\
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{name: {OWN}}}
spec:
  accessModes: [{MANY}]
  resources: {{requests: {{storage: 100Gi}}}}
  # storageClassName: one that offers {MANY}, if the default does not"""


@dataclass(frozen=True)
class VolumeClaim:
    name: str
    mode: str | None  # the widest in which several pods can write files to it
    is_bound: bool
    is_owned: bool  # by another object, which may take it away

    @classmethod
    def parse(cls, claim: Object) -> Self:
        about, spec, phase = claim["metadata"], claim["spec"], claim.get("status", {}).get("phase")
        is_gone = "deletionTimestamp" in about or phase == "Lost"
        modes = () if is_gone or spec.get("volumeMode") == "Block" else spec["accessModes"]
        mode = next((each for each in (MANY, ONCE) if each in modes), None)
        return cls(about["name"], mode, phase == "Bound", "ownerReferences" in about)


@dataclass(frozen=True)
class Choice:
    name: str | None
    settings: list[Setting]
    warnings: list[str]


def choose(claims: list[VolumeClaim] | None, given: str | None, kubectl: Kubectl) -> Choice:
    """`claims` is None if the user may not list them."""
    if claims is None:
        told = "You may not list volume claims. Ask the admin for one"
        return Choice(given, [Setting(_KEY, given, _REASON)], []) if given else _open(OWN, told)
    best = [_named(claims, given, kubectl)] if given else _best(claims)
    if len(best) > 1:
        names = ", ".join(each.name for each in best)
        return _open(best[0].name, f"Several claims could keep runs: {names}. Choose one")
    name = best[0].name if best else OWN
    settings = [Setting(_KEY, name, _REASON), *_volumes(claims, name)]
    return Choice(name, settings, list(_doubts(best[0]) if best else [_lack(kubectl)]))


def _named(claims: list[VolumeClaim], name: str, kubectl: Kubectl) -> VolumeClaim:
    known = {each.name: each for each in claims}
    if name not in known:
        remedy = suggestion(name, known) if known else "Leave the flag out to be shown a manifest."
        raise InputError(f'--claim: {kubectl.name} has no claim "{name}". {remedy}')
    if not known[name].mode:
        raise InputError(
            f'--claim: several pods cannot write files to "{name}". Name a claim that is {MANY}.'
        )
    return known[name]


def _best(claims: list[VolumeClaim]) -> list[VolumeClaim]:
    def rank(claim: VolumeClaim) -> tuple[bool, bool]:
        return claim.name == OWN, claim.mode == MANY

    usable = [each for each in claims if each.mode and not each.is_owned]
    top = max(map(rank, usable), default=None)
    return [each for each in usable if rank(each) == top]


def _open(example: str, told: str) -> Choice:
    offer = Setting(_KEY, example, _REASON, is_offer=True)
    return Choice(None, [offer], [f"{told}, and set it as {_KEY} in the site's file."])


def _lack(kubectl: Kubectl) -> str:
    return (
        "The namespace has no volume claim to keep runs in. Save this as claim.yaml, and run "
        f"{kubectl.hint('apply', '-f', 'claim.yaml')}:\n\n{_MANIFEST}\n"
    )


def _doubts(claim: VolumeClaim) -> Iterator[str]:
    if claim.mode == ONCE:
        yield (
            f"The claim {claim.name} is {ONCE}, which works only where all pods land on one node. "
            f"On a larger cluster, make one that is {MANY}."
        )
    if not claim.is_bound:
        yield f"The claim {claim.name} has no volume yet. It may get one with its first pod."


def _volumes(claims: list[VolumeClaim], own: str) -> Iterator[Setting]:
    if others := [each.name for each in claims if each.name != own and not each.is_owned][:5]:
        reason = "Other claims, each at the path by which `mounts:` can then name it."
        volumes = {f"/{name}": f"claim:{name}" for name in others}
        yield Setting("kubernetes.volumes", volumes, reason, is_offer=True)
