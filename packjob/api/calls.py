"""Serve the client: submit a Python program's calls as a run, and report on them."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from packjob import folders, progress
from packjob.api import keywords, runs, submit
from packjob.backends import registry
from packjob.backends.job_status import State
from packjob.client import protocol
from packjob.client.protocol import CallStatus, Submission, Submitted
from packjob.errors import InputError, PackjobError
from packjob.importers.submitit import Translation
from packjob.runs import folder
from packjob.runs.logs import Logs
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.spec.steps import documents
from packjob.store.cache import Cache
from packjob.submission import pipeline
from packjob.submission.calls import planning
from packjob.submission.calls.source import CallsSource


def answers(questions: Iterable[bytes]) -> Iterator[str]:
    """Yield a line of JSON for each line that the client writes."""
    verbs: dict[str, Callable[..., object]] = {
        "submit": _submit,
        "status": _status,
        "cancel": _cancel,
        "log": _log,
    }
    for line in questions:
        verb, arguments = json.loads(line)
        try:
            yield json.dumps({"answer": verbs[verb](**arguments)})
        except (PackjobError, OSError) as error:
            if verb == "status":
                _say_once(f"Still trying, after this: {error}")
            yield json.dumps({"error": str(error), "is_input": isinstance(error, InputError)})


def _submit(request: Submission) -> Submitted:
    path = keywords.project_folder(Path(request["project"]))
    _, options = keywords.parse(request["keywords"])
    site = submit.chosen_site(options)
    scheduler = options.scheduler or registry.default_for(site)
    translated = Translation(request["submitit"], scheduler)
    given: Any = documents.merged(translated.keywords, request["keywords"])
    job, _ = keywords.parse(planning.keywords(request, given, translated.wrapper))
    project = job.load(path, folder.new_name())
    source = CallsSource(project, request)
    plan = planning.with_calls(job.plan(project, site), request)
    whole = submit.request_for(plan, site, source, options)
    with pipeline.prepare(whole, Cache(folders.cache())) as submission:
        run = pipeline.submit(whole, submission)
    progress.say(f"Submitted run {run.path.name}")
    return Submitted(run=run.path.name, tasks=plan.units[0].tasks)


def _status(project: str, run: str, indexes: list[int]) -> list[CallStatus]:
    from packjob.runs.fetch import fetcher

    whole = _open(project, run)
    units = whole.status()
    if ended := [units[n] for n in indexes if units[n].state.is_final]:
        chosen = whole.select([unit.name for unit in ended])
        if runs.fetch_ended(chosen, ended).skipped_bytes:
            _say_once(f"Large outputs stay on the site. `packjob fetch {run}` gets them.")
            with suppress(fetcher.NoMatchError):
                fetcher.fetch(chosen, [protocol.OUTCOMES])
    if any(unit.state == State.HELD for unit in units):
        _say_once(f"Run {run} has a job that is held. `packjob why {run}` says what to do.")
    return [_of_call(index, units[index]) for index in indexes]


def _of_call(index: int, unit: UnitStatus) -> CallStatus:
    cause = unit.detail or (f"exit code {unit.exit_code}" if unit.exit_code else None)
    summary = (
        f"the job ended as {unit.state} with no result{f': {cause}' if cause else ''}"
        f"\n`packjob why {unit.run_unit.as_argument}` says what to do."
    )
    if unit.state == State.DONE:
        summary = "the function ended its process with exit code 0. Have it return instead."
    return CallStatus(
        index=index,
        state=unit.state,
        is_final=unit.state.is_final,
        summary=summary,
        folder=str(unit.run_unit.path),
    )


def _cancel(project: str, run: str, indexes: list[int]) -> None:
    whole = _open(project, run)
    whole.select([whole.units[index].name for index in indexes]).cancel()


def _log(project: str, run: str, indexes: list[int], rank: int, stream: str) -> str:
    unit = (whole := _open(project, run)).units[indexes[0]]
    logs = Logs(whole, f"task-{rank}" if unit.planned.tasks > 1 else None)
    return b"".join(logs.new(unit, stream)).decode(errors="replace")


@functools.lru_cache(maxsize=256)
def _open(project: str, run: str) -> Run:
    return runs.open_run(Path(project), run)


_say_once = functools.cache(progress.say)
