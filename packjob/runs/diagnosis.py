"""What is wrong with a run, and what to type next."""

import re
import signal
from collections.abc import Iterator
from dataclasses import replace

from packjob.node.protocol import ATTEMPT_NOTICE, STDERR, STDOUT
from packjob.node.records import Cause
from packjob.runs import symptoms, waiting
from packjob.runs.member import UnitStatus
from packjob.runs.run import Run
from packjob.runs.symptoms import Finding
from packjob.schedulers.scheduler import State, Trouble
from packjob.spec.quantities import size_text, time_text
from packjob.spec.resources import Resources

TAIL_BYTES = 64 << 10
MOST_EXPLAINED = 50

_CAUSES: dict[Cause | None, Trouble] = {Cause.MEMORY: Trouble.MEMORY, Cause.TIME: Trouble.TIME}
_OURS = {
    r"the mount .* is not there": Trouble.INPUT,
    r"the layer .* is damaged|could not enter the image|no way of isolating": Trouble.IMAGE,
}


def explain_all(run: Run, units: list[UnitStatus]) -> Iterator[tuple[UnitStatus, Finding]]:
    """A finding costs calls to the site, so units that wait alike share one."""
    waits: dict[str, Finding] = {}
    budget = MOST_EXPLAINED
    for unit in units:
        if unit.state == State.QUEUED:
            key = repr([(each.resources, each.gpu_fit) for each in unit.member.planned.askers])
            if key not in waits and (budget := budget - 1) >= 0:
                waits[key] = explain(run, unit)
            found = waits.get(key)
        elif unit.state in (State.HELD, State.FAILED, State.LOST):
            found = explain(run, unit) if (budget := budget - 1) >= 0 else None
        else:
            found = explain(run, unit)
        if not found:
            advice = f"Ask for it: `packjob why {unit.member.handle}`."
            found = Finding(unit.state, "It was not looked into.", advice)
        yield unit, found


def explain(run: Run, unit: UnitStatus) -> Finding:
    name, record = unit.member.handle, unit.record
    if unit.state in (State.DONE, State.RUNNING):
        return Finding(unit.state, "Nothing is wrong.")
    if unit.state == State.CANCELLED:
        return Finding(unit.state, "It was cancelled.", f"Start it again: `packjob retry {name}`.")
    if unit.state == State.QUEUED:
        told = f" The scheduler says: {unit.detail}." if unit.detail else ""
        waits = f"It is waiting its turn: there are machines that can run it.{told}"
        return _obstacle(run, unit) or Finding(unit.state, waits, "Wait: `packjob status --watch`.")

    log = _last_words(run, unit, STDERR)
    trouble = unit.sighting.trouble or _CAUSES.get(record.cause if record else None)
    found = trouble or symptoms.find(log, unit.exit_code, name, run.project)
    if isinstance(found, Finding):
        return found
    if found:
        return _of_trouble(found, run, unit, [] if trouble else symptoms.ending(log)[-1:])
    if unit.state == State.FAILED and not record and (unmet := _obstacle(run, unit)):
        return unmet  # for which the scheduler refused it
    return _unexplained(run, unit, log)


def _obstacle(run: Run, unit: UnitStatus) -> Finding | None:
    if run.site_folder is None:
        return None
    there, ticket = run.ticket(unit.member)
    for asker in unit.member.planned.askers:
        asked = _asked(run, unit, asker.resources)
        survey = run.scheduler.survey(there, ticket, asked)
        fit = asker.gpu_fit if asked.gpu_fit else None
        if found := waiting.obstacle(asked, fit, survey, unit.member.handle):
            return found
    return None


def _asked(run: Run, unit: UnitStatus, own: Resources) -> Resources:
    """With what packjob and the scheduler have added to the user's request."""
    worked_out = None if run.scheduler.works_in_place else unit.member.attempt.disk_mib
    memory_mib = (
        own.memory_mib if unit.member.planned.roles else max(unit.memory_mib, own.memory_mib)
    )
    return replace(own, memory_mib=memory_mib, disk_mib=own.disk_mib or worked_out)


def _of_trouble(trouble: Trouble, run: Run, unit: UnitStatus, lines: list[str]) -> Finding:
    requests = (asker.resources for asker in unit.member.planned.askers)
    largest = max(requests, key=lambda request: request.memory_mib)
    retry, asked = f"packjob retry {unit.member.handle}", _asked(run, unit, largest)
    was_evicted = unit.sighting.trouble in (Trouble.DISK, Trouble.NODE)
    is_telling = unit.state == State.HELD or unit.member.planned.roles or was_evicted
    told = lines or [*filter(None, [unit.detail if is_telling else None])]
    match trouble:
        case Trouble.MEMORY:
            more = size_text(2 * asked.memory_mib)
            summary = f"It ran out of memory, having asked for {size_text(unit.memory_mib)}."
            advice = f"Ask for more: `{retry} --memory {more}`."
        case Trouble.TIME:
            more = time_text(2 * asked.time_s) if asked.time_s else "TIME"
            summary = "It was stopped at its time limit" + (
                ", with no new checkpoint." if run.receipt.plan.checkpoint else "."
            )
            advice = f"Ask for more: `{retry} --time {more}`."
        case Trouble.DISK:
            more = size_text(2 * asked.disk_mib) if asked.disk_mib else "SIZE"
            summary = "It ran out of disk space."
            advice = (
                f"Free some room in the site's store or the job's mounts, then `{retry}`."
                if run.scheduler.works_in_place and not was_evicted
                else f"Ask for more: `{retry} --disk {more}`."
            )
        case Trouble.IMAGE:
            summary = "The node could not pull or start the image."
            advice = f"Check that the nodes may reach the registry, then push it anew: `{retry}`."
        case Trouble.INPUT:
            summary = "An input did not reach the node."
            advice = f"Mend `inputs:` and submit again; or, if its server was down, `{retry}`."
        case Trouble.NODE:
            summary = "Its node failed, or was taken for another job."
            advice = f"Start it again: `{retry}`. With `retries:` set, the scheduler does."
    return Finding(trouble, summary, advice, told)


def _unexplained(run: Run, unit: UnitStatus, log: str) -> Finding:
    retry, detail = f"`packjob retry {unit.member.handle}`", unit.detail or ""
    lines = symptoms.ending(log) or symptoms.ending(_last_words(run, unit, STDOUT))[-3:]
    if unit.state == State.HELD:
        return Finding(
            unit.state, "The scheduler holds it.", f"Mend the cause, then {retry}.", [detail]
        )
    if unit.state == State.LOST:
        advice = f"`packjob fetch` brings what is left, and {retry} starts it again."
        return Finding(unit.state, _sentence(detail), advice, lines[-3:])
    if unit.record is None or (unit.record.exit_code in (125, 126, 127) and detail):
        kinds = (trouble for pattern, trouble in _OURS.items() if re.search(pattern, detail))
        return Finding(next(kinds, "start"), _sentence(detail))  # which holds its own remedy
    summary = _sentence(detail) if detail else _crash(unit.record.exit_code)
    if run.receipt.plan.is_shell:
        return Finding("done", "Nothing is wrong: that is the shell's last command's exit code.")
    advice = "Mend it, try it here with `packjob run`, and run `packjob submit` again."
    return Finding("crash", summary, advice, lines)


def _crash(code: int) -> str:
    if code - 128 not in tuple(signal.Signals):
        return f"It crashed with exit code {code}."
    hint = ", as when memory runs out" if code - 128 == signal.SIGKILL else ""
    return f"It was killed by {signal.Signals(code - 128).name}{hint} (exit code {code})."


def _last_words(run: Run, unit: UnitStatus, log: str) -> str:
    """Of the last attempt, and in a group of the replica that failed."""
    member, record = unit.member, unit.record
    if record and 0 < record.task < len(member.planned.replicas):
        repeat = f"repeat-{record.repeat}/" if member.planned.repeat > 1 else ""
        log = f"{repeat}{member.planned.replicas[record.task]}/{log}"
    host, there = run.where(member)
    tail = host.run(there, ["tail", "-c", str(TAIL_BYTES), member.prefix + log]).stdout
    return re.split(f"(?=packjob: {ATTEMPT_NOTICE})".format(r"\d+"), tail)[-1]


def _sentence(text: str) -> str:
    is_word = text.partition(" ")[0] in ("it", "the", "no", "there", "cannot", "task", "repeat")
    return (text[0].upper() + text[1:] if is_word else text).rstrip(".") + "."
