"""Work out what is wrong with a unit, and what to type next."""

import re
import signal
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from packjob.agent.protocol import ATTEMPT_NOTICE, STDERR, STDOUT
from packjob.agent.records import Cause
from packjob.backends.job_status import FailureReason, State
from packjob.runs.diagnosis import (
    error_patterns,
    limits,
    start_failures,
    tracebacks,
    usage,
    waiting,
)
from packjob.runs.diagnosis.error_patterns import Finding
from packjob.runs.layout import RunLayout
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.spec.resources import Resources

TAIL_BYTES = 64 << 10
MAX_EXPLAINED = 50

_CAUSES: dict[Cause | None, FailureReason] = {
    Cause.MEMORY: FailureReason.MEMORY,
    Cause.TIME: FailureReason.TIME,
}
_NOT_STARTED = (125, 126, 127)


def explain_all(run: Run, units: list[UnitStatus]) -> Iterator[tuple[UnitStatus, Finding]]:
    """Explain each unit. That costs calls to the site, so equal queued units share a finding."""
    by_request: dict[str, Finding] = {}
    budget, of_done = MAX_EXPLAINED, _usage_findings(run, units)
    for unit in units:
        if unit.name in of_done:
            found: Finding | None = of_done[unit.name]
        elif run.removal and not run.is_fetched(unit.run_unit):
            advice = f"`packjob rm {run.path.name}` removes what this machine has of it."
            found = Finding("removed", f"{run.removal}.", advice)
        elif unit.blocker:
            found = _blocked(unit, unit.blocker)
        elif unit.state == State.QUEUED:
            key = repr(
                [(each.resources, each.gpu_fit) for each in unit.run_unit.planned.requesters]
            )
            if key not in by_request and (budget := budget - 1) >= 0:
                by_request[key] = explain(run, unit)
            found = by_request.get(key)
        elif unit.state in (State.HELD, State.FAILED, State.LOST):
            found = explain(run, unit) if (budget := budget - 1) >= 0 else None
        else:
            found = explain(run, unit)
        if not found:
            advice = f"Run `packjob why {unit.run_unit.as_argument}`."
            found = Finding(
                unit.state, "It was not examined, since the run has many such units.", advice
            )
        was_stopped = found.cause in (FailureReason.TIME, State.CANCELLED, "stopped")
        yield unit, usage.with_idleness(found, unit) if was_stopped else found


def _usage_findings(run: Run, units: list[UnitStatus]) -> dict[str, Finding]:
    """The done units of a step that have equal requests share one finding."""
    groups: dict[tuple[str | None, tuple[Resources, ...]], list[UnitStatus]] = defaultdict(list)
    findings: dict[str, Finding] = {}
    for unit in () if run.record.plan.is_shell else units:
        if unit.state == State.DONE and unit.exit_record:
            planned = unit.run_unit.planned
            groups[planned.step, tuple(each.resources for each in planned.requesters)].append(unit)
    for (step, _), own in groups.items():
        found = usage.finding(own, bool(run.record.plan.of_step(step).checkpoint))
        findings |= {unit.name: found for unit in own}
    return findings


def explain(run: Run, unit: UnitStatus) -> Finding:
    name, record = unit.run_unit.as_argument, unit.exit_record
    if unit.state in (State.DONE, State.RUNNING):
        return Finding(unit.state, "Nothing is wrong.")
    if unit.state == State.CANCELLED:
        advice = f"Start it again: `packjob retry {name}`."
        return Finding(unit.state, "You or an admin stopped it.", advice)
    if unit.state == State.QUEUED:
        detail = f" The scheduler says: {unit.detail}." if unit.detail else ""
        waits = f"It is waiting in the queue: there are machines that can run it.{detail}"
        if not (unmet := _unmet_request(run, unit)):
            return Finding(unit.state, waits, "Wait: `packjob status --watch`.")
        return (
            start_failures.failed_mount("\n".join(unmet.evidence), run.record.plan.mounts) or unmet
        )

    log = log_tail(run, unit, STDERR)
    reason = unit.job_status.reason or _CAUSES.get(record.cause if record else None)
    if reason in (None, FailureReason.IMAGE) and (failure := _failed_start(run, unit, log)):
        return failure
    if not reason and record and record.cause == Cause.SIGNAL:
        summary = "It was stopped from outside, by SIGTERM, before it finished."
        return Finding("stopped", summary, f"Start it again: `packjob retry {name}`.")
    found = reason or error_patterns.find(log, unit.exit_code, name, run.project)
    if isinstance(found, Finding):
        return found
    if found:
        requests = (requester.resources for requester in unit.run_unit.planned.requesters)
        asked = _effective_request(run, unit, max(requests, key=lambda request: request.memory_mib))
        lines = [] if reason else tracebacks.ending(log)[-1:]
        allocation_mib = 0 if reason else error_patterns.failed_allocation_mib(log)
        return limits.finding(found, run, unit, asked, lines, allocation_mib)
    if unit.state == State.FAILED and not record and (unmet := _unmet_request(run, unit)):
        return unmet  # the scheduler refused it for this reason
    return _other_failure(run, unit, log)


def _blocked(unit: UnitStatus, blocker: UnitStatus) -> Finding:
    summary, why = _sentence(unit.detail or ""), f"`packjob why {blocker.run_unit.as_argument}`"
    if unit.state == State.CANCELLED:
        retry = f"`packjob retry {unit.run_unit.run.name}`"
        return Finding(unit.state, summary, f"See {why}. {retry} then goes on from there.")
    is_moving = blocker.state == State.RUNNING
    return Finding(
        unit.state, summary, "Wait: `packjob status --watch`." if is_moving else f"See {why}."
    )


def _failed_start(run: Run, unit: UnitStatus, log: str) -> Finding | None:
    if unit.exit_record and unit.exit_record.exit_code not in _NOT_STARTED:
        return None
    detail = unit.detail or ""
    if mount := start_failures.failed_mount(f"{log}\n{detail}", run.record.plan.mounts):
        return mount
    for problem in (detail, *re.findall(r"^packjob: (.*)", log, re.M)[-1:]):
        if (cause := start_failures.cause_of(problem)) and not unit.job_status.reason:
            return Finding(cause, _sentence(problem))
    return None


def _unmet_request(run: Run, unit: UnitStatus) -> Finding | None:
    if run.site_folder is None:
        return None
    there, handle = run.handle(unit.run_unit)
    for requester in unit.run_unit.planned.requesters:
        asked = _effective_request(run, unit, requester.resources)
        survey = run.backend.survey(there, handle, asked)
        fit = requester.gpu_fit if asked.gpu_fit else None
        name = unit.run_unit.as_argument
        found = waiting.unknown_queue(asked, survey, name)
        if found := found or waiting.unmet_request(asked, fit, survey, name):
            return found
    return None


def _effective_request(run: Run, unit: UnitStatus, own: Resources) -> Resources:
    """Return the user's request, with what packjob and the scheduler have added to it."""
    estimated_mib = (
        None if run.backend.capabilities.shares_folder else unit.run_unit.attempt.disk_mib
    )
    memory_mib = (
        own.memory_mib if unit.run_unit.planned.roles else max(unit.memory_mib, own.memory_mib)
    )
    return replace(own, memory_mib=memory_mib, disk_mib=own.disk_mib or estimated_mib)


def _other_failure(run: Run, unit: UnitStatus, log: str) -> Finding:
    retry, detail = f"`packjob retry {unit.run_unit.as_argument}`", unit.detail or ""
    lines = tracebacks.ending(log) or tracebacks.ending(log_tail(run, unit, STDOUT))[-3:]
    if unit.state == State.HELD:
        return Finding(
            unit.state, "The scheduler holds it.", f"Remove the cause, then {retry}.", [detail]
        )
    if unit.state == State.LOST:
        advice = f"`packjob fetch` gets the files that are left, and {retry} starts it again."
        return Finding(unit.state, _sentence(detail), advice, lines[-3:])
    if unit.exit_record is None or (unit.exit_record.exit_code in _NOT_STARTED and detail):
        return Finding("start", _sentence(detail))  # the message has its own remedy
    summary = _sentence(detail) if detail else _describe_exit(unit.exit_record.exit_code)
    if run.record.plan.is_shell:
        return Finding(
            "done", "Nothing is wrong: the exit code is that of the shell's last command."
        )
    advice = f"Fix it, try it here with `packjob run`, and run {_after_a_fix(run)}."
    return Finding("crash", summary, advice, lines)


def _after_a_fix(run: Run) -> str:
    """A retry is the better way if it keeps some work: other units, or a checkpoint."""
    record = run.record
    is_projects = not (record.has_calls or (record.origin and record.origin.file))
    if is_projects and (record.is_sweep or record.plan.checkpoint):
        return f"`packjob retry {record.run} --new-code`"
    return "`packjob submit` again"


def _describe_exit(code: int) -> str:
    if code - 128 not in tuple(signal.Signals):
        return f"It crashed with exit code {code}."
    hint = ", as when memory runs out" if code - 128 == signal.SIGKILL else ""
    return f"It was killed by {signal.Signals(code - 128).name}{hint} (exit code {code})."


def log_tail(run: Run, unit: UnitStatus, log: str) -> str:
    """Return the end of the last attempt's log. In a group, it is the failed replica's."""
    run_unit, record = unit.run_unit, unit.exit_record
    if record and 0 < record.task < len(run_unit.planned.replicas):
        repeat = RunLayout.repeat(record.repeat) if run_unit.planned.repeat > 1 else ""
        log = f"{repeat}{run_unit.planned.replicas[record.task]}/{log}"
    host, there = run.locate(run_unit)
    tail = host.run(there, ["tail", "-c", str(TAIL_BYTES), run_unit.prefix + log]).stdout
    return re.split(f"(?=packjob: {ATTEMPT_NOTICE})".format(r"\d+"), tail)[-1]


def _sentence(text: str) -> str:
    is_word = text.partition(" ")[0] in ("it", "the", "no", "there", "cannot", "task", "repeat")
    return (text[0].upper() + text[1:] if is_word else text).rstrip(".") + "."
