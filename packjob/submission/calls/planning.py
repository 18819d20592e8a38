"""Plan a run that has a unit for each call."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from packjob.client import protocol
from packjob.client.protocol import Submission
from packjob.errors import InputError
from packjob.spec.plan import Plan
from packjob.spec.sweeps import names

INDEX = "call"

_OF_COMMANDS = ("command", "shell", "sweep", "samples", "repeat", "roles", "steps")


def keywords(
    request: Submission, given: Mapping[str, Any], wrapper: Sequence[str]
) -> dict[str, Any]:
    """Add the command and the sweep to the caller's keywords, in place of packjob.yaml's."""
    for name in filter(given.__contains__, _OF_COMMANDS):
        raise InputError(f"the keyword {name}: it is for a command, not for a function. Remove it.")
    return {
        **given,
        **dict.fromkeys(_OF_COMMANDS),
        "command": [*wrapper, "python", protocol.ARCHIVE, f"{{{{{INDEX}}}}}"],
        "sweep": {INDEX: {"range": [str(len(request["variables"]))]}},
    }


def with_calls(plan: Plan, request: Submission) -> Plan:
    """Name the units after their calls' arguments, and keep the files that the client reads."""
    variables = [
        {re.sub(r"[^\w.]", "_", name, flags=re.A): value for name, value in each.items()}
        for each in request["variables"]
    ]
    units = []
    for unit, own in zip(plan.units, variables, strict=True):
        pairs = {INDEX: ""} | own | {INDEX: unit.vars[INDEX]}
        units.append(replace(unit, name=names.label(pairs.items()), vars=unit.vars | pairs))
    own_outputs = [protocol.OUTCOMES, *([f"/{logs}/"] if (logs := request["log_folder"]) else [])]
    is_narrowed = plan.outputs is not None and not (
        plan.outputs and all(pattern.startswith("!") for pattern in plan.outputs)
    )
    return replace(
        plan,
        units=units,
        swept=list(dict.fromkeys([INDEX, *(name for each in variables for name in each)])),
        outputs=[*(plan.outputs or ()), *own_outputs] if is_narrowed else plan.outputs,
        checkpoint=[*plan.checkpoint, *[protocol.CHECKPOINT] * request["resumes"]],
    )
