"""Choose the GPU types for a unit from its request, its environment and the site's `gpu_types`."""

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
    feature: Line | None = None  # the node feature; on Kubernetes, the node label's value


def effective_fit(request: Resources, fit: Fit | None) -> Fit | None:
    """Combine the environment's GPU requirements with the request.

    The user's `gpu_capability` replaces the minimum capability, and removes the maximum if the two
    conflict.
    """
    if fit is None or not request.gpus or not request.gpu_fit:
        return None
    least = request.gpu_capability or fit.least_capability
    fit = replace(fit, least_capability=least)
    return fit if fit.takes(least) else replace(fit, capability_below=None)


def pick(table: dict[str, GpuType], request: Resources, fit: Fit | None, place: str) -> list[str]:
    """Return the GPU types that fit. A property that the table omits never rules a type out."""
    if not table or not request.gpus:
        return []
    causes = {name: _mismatch(name, kind, request, fit) for name, kind in table.items()}
    if fitting := [name for name, cause in causes.items() if cause is None]:
        return fitting
    remedy = "Change the request."
    if fit:
        remedy = (
            f"The environment has {fit}. Change the request or the pins, or pass --gpu-fit false "
            "to ignore the environment."
        )
    raise InputError(
        f"{place}: no GPU of the site fits the job: "
        f"{'; '.join(f'{name} {cause}' for name, cause in causes.items())}. {remedy}"
    )


def name_pattern(model: str) -> str:
    """Return a case-insensitive regex for the model as a whole word, so A10 does not match A100."""
    words = "[^a-z0-9]*".join(re.findall(r"[a-z0-9]+", model.lower()))
    return f"(^|[^a-z0-9]){words}(?![a-z0-9])"


@functools.cache
def is_a(model: str, name: str) -> bool:
    """Return whether a GPU name is this model, even without spaces, as in LSF's NVIDIAH100PCIe."""
    spaced = _WORD_ENDS.sub(r"\g<0> ", name)
    return any(re.search(name_pattern(model), each, re.I) for each in (name, spaced))


def _mismatch(name: str, kind: GpuType, request: Resources, fit: Fit | None) -> str | None:
    if request.gpu_type and not is_a(request.gpu_type, name):
        return f"is not {request.gpu_type}"
    if kind.memory and kind.memory < (request.gpu_memory_mib or 0):
        return f"has only {kind.memory} MiB"
    if kind.capability:
        is_too_old = float(kind.capability) < float(request.gpu_capability or 0)
        if is_too_old or (fit and not fit.takes(kind.capability)):
            return f"has capability {kind.capability}"
    if kind.driver and fit and int(kind.driver.partition(".")[0]) < fit.least_driver:
        return f"has driver {kind.driver}"
    return None
