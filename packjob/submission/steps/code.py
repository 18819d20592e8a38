"""Cut a step's `code` out of the project's snapshot."""

import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pathspec import PathSpec

from packjob import records
from packjob.agent.protocol import LIBRARIES
from packjob.agent.selection import is_within
from packjob.errors import InputError, suggestion
from packjob.spec.commands import words_of
from packjob.spec.plan import Plan
from packjob.spec.program import Program
from packjob.store.cache import Blob, Cache
from packjob.store.snapshot import copy_members, writer
from packjob.submission.bundle import JobBundle

_NOT_CODE = "If the file is there, it is ignored or is an input: list it under the step's `inputs`."


def bundles(
    whole: JobBundle, plan: Plan, inputs: Mapping[Any, dict[str, Blob]], cache: Cache
) -> dict[str, JobBundle]:
    """Return each step's bundle, from the whole snapshot and each step's inputs by its name."""
    return {
        each.step.name: replace(
            whole, code=of_step(whole.code, each, cache), inputs=inputs[each.step.name]
        )
        for each in plan.by_step()
        if each.step
    }


def of_step(snapshot: Blob, plan: Plan, cache: Cache) -> Blob:
    """Return the snapshot with only the step's files, and the libraries that packjob has added."""
    if plan.step is None or (patterns := plan.step.code) is None:
        return snapshot
    is_listed = _matcher(patterns).match_file

    def is_needed(name: str) -> bool:
        return is_listed(name) or is_within(name, [LIBRARIES])

    def make() -> Blob:
        with writer(packed := io.BytesIO()) as own:
            copy_members(snapshot, cache, own, is_needed)
        return cache.add([packed.getvalue()])

    return cache.derived("step-code", records.fingerprint([snapshot, patterns]), make)


def check(names: list[str], plan: Plan, place: str) -> None:
    """Refuse a pattern that matches none of the snapshot's files, or a script that is left out."""
    if plan.step is None or (patterns := plan.step.code) is None:
        return
    for pattern in (each for each in patterns if not each.startswith("!")):
        if not any(map(_matcher([pattern]).match_file, names)):
            guess = suggestion(pattern, names) if names else ""
            raise InputError(
                f"{place}: the project's code has no {pattern}. "
                + (guess if guess.startswith("Did") else _NOT_CODE)
            )
    programs = {Program.of(words_of(unit.command)) for unit in plan.units}
    for script in (it.name for it in programs if it and not it.is_module and it.folder == "."):
        if script in names and not _matcher(patterns).match_file(script):
            raise InputError(f"{place}: the step runs {script}, and would not get it. Add it.")


def _matcher(patterns: list[str]) -> "PathSpec[Any]":
    """Each pattern starts at the project's folder, so train.py is not also old/train.py."""
    pairs = (("!", each[1:]) if each.startswith("!") else ("", each) for each in patterns)
    return PathSpec.from_lines("gitignore", (f"{s}/{'*' if p == '.' else p}" for s, p in pairs))
