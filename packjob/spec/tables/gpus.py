"""The GPUs that a unit may be given, from its request, its environment and the site's table."""

import functools
import re
from dataclasses import replace
from typing import Annotated

from packjob.agent.gpus import Fit
from packjob.errors import InputError
from packjob.spec.parsing import quantities
from packjob.spec.parsing.schema import Line, Section, matching, parsed
from packjob.spec.resources import Resources, Size

_WORD_ENDS = re.compile(r"nvidia|tesla|quadro|geforce|rtx|\d(?=\d\dGB|PCIe|SXM|NVL)", re.I)


class GpuType(Section):
    capability: Annotated[str, parsed(quantities.capability)] | None = None
    memory: Size | None = None
    driver: Annotated[str, matching(r"\d+(\.\d+)*", "Write one like 550 or 550.54.")] | None = None
    feature: Line | None = None  # of the nodes that have it; on Kubernetes, their label's value


def effective_fit(asked: Resources, fit: Fit | None) -> Fit | None:
    """The user's own `gpu_capability` replaces the environment's least, and may lift its limit."""
    if fit is None or not asked.gpus or not asked.gpu_fit:
        return None
    least = asked.gpu_capability or fit.least_capability
    fit = replace(fit, least_capability=least)
    return fit if fit.takes(least) else replace(fit, capability_below=None)


def pick(table: dict[str, GpuType], asked: Resources, fit: Fit | None, place: str) -> list[str]:
    """The types that will do. What the table does not say of a type is not held against it."""
    if not table or not asked.gpus:
        return []
    causes = {name: _objection(name, kind, asked, fit) for name, kind in table.items()}
    if fitting := [name for name, cause in causes.items() if cause is None]:
        return fitting
    brings = f" The environment has {fit}." if fit else ""
    raise InputError(
        f"{place}: no GPU of the site fits the job: "
        f"{'; '.join(f'{name} {cause}' for name, cause in causes.items())}.{brings} "
        "Change the request or the pins, or pass --gpu-fit false to leave the environment out."
    )


def name_pattern(model: str) -> str:
    """Matches the model as a whole word, or A10 would match an A100. Ignore case."""
    words = "[^a-z0-9]*".join(re.findall(r"[a-z0-9]+", model.lower()))
    return f"(^|[^a-z0-9]){words}(?![a-z0-9])"


@functools.cache
def is_a(model: str, name: str) -> bool:
    """Also where the name has lost its blanks, as LSF's NVIDIAH100PCIe has."""
    spaced = _WORD_ENDS.sub(r"\g<0> ", name)
    return any(re.search(name_pattern(model), each, re.I) for each in (name, spaced))


def _objection(name: str, kind: GpuType, asked: Resources, fit: Fit | None) -> str | None:
    if asked.gpu_type and not is_a(asked.gpu_type, name):
        return f"is no {asked.gpu_type}"
    if kind.memory and kind.memory < (asked.gpu_memory_mib or 0):
        return f"has only {kind.memory} MiB"
    if kind.capability:
        is_too_old = float(kind.capability) < float(asked.gpu_capability or 0)
        if is_too_old or (fit and not fit.takes(kind.capability)):
            return f"has capability {kind.capability}"
    if kind.driver and fit and int(kind.driver.partition(".")[0]) < fit.least_driver:
        return f"has driver {kind.driver}"
    return None
