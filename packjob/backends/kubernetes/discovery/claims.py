"""Choose the volume claim that will hold a site's store."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from packjob.backends.cluster_info import Setting
from packjob.backends.kubernetes.client.kubectl import Kubectl, Object
from packjob.errors import InputError, suggestion

DEFAULT_NAME = "packjob"
MANY, ONCE = "ReadWriteMany", "ReadWriteOnce"

_KEY = "kubernetes.claim"
_REASON = "The volume claim that keeps runs' logs and outputs until they are fetched."
_MANIFEST = f"""\
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{name: {DEFAULT_NAME}}}
spec:
  accessModes: [{MANY}]
  resources: {{requests: {{storage: 100Gi}}}}
  # storageClassName: one that offers {MANY}, if the default does not"""


@dataclass(frozen=True)
class VolumeClaim:
    name: str
    mode: str | None  # its best access mode in which several pods can write files
    is_bound: bool
    is_owned: bool  # by another object, which may delete it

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
    """Use the given claim, or else the best one. `claims` is None if they may not be listed."""
    if claims is None:
        problem = "You may not list volume claims. Ask the admin for one"
        return (
            Choice(given, [Setting(_KEY, given, _REASON)], [])
            if given
            else _undecided(DEFAULT_NAME, problem)
        )
    best = [_named(claims, given, kubectl)] if given else _best(claims)
    if len(best) > 1:
        names = ", ".join(each.name for each in best)
        return _undecided(best[0].name, f"Several claims could keep runs: {names}. Choose one")
    name = best[0].name if best else DEFAULT_NAME
    settings = [Setting(_KEY, name, _REASON), *_volumes(claims, name)]
    return Choice(name, settings, list(_warnings(best[0]) if best else [_no_claim(kubectl)]))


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
        return claim.name == DEFAULT_NAME, claim.mode == MANY

    usable = [each for each in claims if each.mode and not each.is_owned]
    top = max(map(rank, usable), default=None)
    return [each for each in usable if rank(each) == top]


def _undecided(example: str, problem: str) -> Choice:
    suggested = Setting(_KEY, example, _REASON, is_suggestion=True)
    return Choice(None, [suggested], [f"{problem}, and set it as {_KEY} in the site's file."])


def _no_claim(kubectl: Kubectl) -> str:
    return (
        "The namespace has no volume claim to keep runs in. Save this as claim.yaml, and run "
        f"{kubectl.hint('apply', '-f', 'claim.yaml')}:\n\n{_MANIFEST}\n"
    )


def _warnings(claim: VolumeClaim) -> Iterator[str]:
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
        yield Setting("kubernetes.volumes", volumes, reason, is_suggestion=True)
