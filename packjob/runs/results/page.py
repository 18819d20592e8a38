"""Write results as one web page that needs no other file."""

import base64
import hashlib
import math
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from packjob import atomic, tokens
from packjob.agent.protocol import STDERR, STDOUT
from packjob.errors import InputError
from packjob.runs import code_versions
from packjob.runs.results import curves, values
from packjob.runs.results.curves import Curve
from packjob.runs.results.source import Source
from packjob.spec.plan import Plan
from packjob.store import leaks
from packjob.store.selection import exclusions

MAX_CURVES = 50  # of one metric
MAX_LOGS = 200
LOG_BYTES = 4000
WIDTH, HEIGHT = 600, 240

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class _Figure:
    metric: str
    low: float
    high: float
    longest: int
    lines: list[tuple[str, str]]  # each curve's title and SVG path
    left_out: int


@dataclass(frozen=True)
class _RunDetails:
    name: str
    facts: dict[str, str]
    packages: list[str]
    logs: list[tuple[str, str]]  # each one's title and last lines


def check_destination(path: Path, force: bool) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"--html: {path} cannot be a file. Name one in a folder that exists.")
    if os.path.lexists(path) and not force and not exclusions.is_results_page(path):
        raise InputError(
            f"--html: {path} exists, and packjob did not write it. "
            "Choose another name, or replace it with --force."
        )


def write(
    path: Path,
    cells: tuple[list[str], list[list[str]]],
    found: list[Curve],
    runs: Sequence[Source],
) -> None:
    """The page is meant to be shared, so it has no login and no `env`, and may hold no token."""
    details = [_details(run, MAX_LOGS // len(runs)) for run in runs]
    leaks.refuse("the page", _with_tokens(cells[1], details), "Leave that run out.")
    script = (_FOLDER / "page.js").read_text()
    template = jinja2.Template((_FOLDER / "page.html").read_text(), autoescape=True)
    text = template.render(
        title=runs[0].record.project,
        header=cells[0],
        rows=cells[1],
        figures=[_figure(name, found) for name in dict.fromkeys(it.metric for it in found)],
        details=details,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        width=WIDTH,
        height=HEIGHT,
    )
    with atomic.writing(path) as file:
        file.write(exclusions.PAGE_START + text.encode(errors="backslashreplace"))


def _figure(metric: str, found: list[Curve]) -> _Figure:
    own = [curve for curve in found if curve.metric == metric]
    shown = own[:MAX_CURVES]
    low, span = curves.limits(series := [curve.thinned(WIDTH) for curve in shown])
    longest = max(len(curve.values) for curve in shown)

    def path(points: list[float], count: int) -> Iterator[str]:
        step, is_gap = WIDTH * (count - 1) / max(longest - 1, 1) / max(len(points) - 1, 1), True
        for index, value in enumerate(points):
            if not math.isnan(value):
                place = f"{index * step:.1f} {HEIGHT * (1 - min((value - low) / span, 1)):.1f}"
                yield f"M{place}h0" if is_gap else f"L{place}"
            is_gap = math.isnan(value)

    pairs = zip(shown, series, strict=True)
    lines = [(values.printable(it.title), "".join(path(ys, len(it.values)))) for it, ys in pairs]
    return _Figure(metric, low, low + span, longest, lines, len(own) - len(shown))


def _details(source: Source, log_count: int) -> _RunDetails:
    record, labels, units = source.record, source.labels, source.run.units if source.run else []
    runs = [run for run, _ in source.run.with_skipped()] if source.run else []
    hides_logs = any(_has_secrets(run.record.plan) for run in runs)  # as each unit was run
    codes = [part.code for part in code_versions.split(record).values()]
    commits = (it.git_commit + "+" * bool(it.git_dirty) for it in codes if it.git_commit)
    facts = {
        "label": labels.label,
        "tags": " ".join(labels.tags),
        "submitted": record.created,
        "site": record.site,
        "scheduler": f"{record.scheduler}, with {record.runtime}",
        "commit": " ".join(dict.fromkeys(commits)),
        "code": " ".join(f"sha256:{code.snapshot}" for code in codes),
        "image": " ".join(dict.fromkeys(unit.image for unit in record.units)),
        "first command": shlex.join((units[0].planned if units else record.plan.units[0]).command),
        **{f"input {name}": f"sha256:{blob.sha256}" for name, blob in record.inputs.items()},
        "logs": "left out, because the job may have printed its secrets" if hides_logs else None,
    }
    logs = [
        (f"{unit.name}: {stream}", text)
        for unit in units[: 0 if hides_logs else log_count]
        for stream in (STDOUT, STDERR)
        if (text := _tail(unit.path / stream))
    ]
    locks = (record.locks[index] for index in {unit.lock for unit in record.units})
    packages = {f"{it.name} {it.version}" for locked in locks for it in locked.packages}
    return _RunDetails(record.run, {k: v for k, v in facts.items() if v}, sorted(packages), logs)


def _has_secrets(plan: Plan) -> bool:
    return any(step.secrets for step in plan.by_step()) or bool(leaks.passed_secrets(plan))


def _tail(path: Path) -> str:
    """Return a file's last lines. A line that is cut might end a token, so it is dropped."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        start = file.seek(max(path.stat().st_size - LOG_BYTES, 0))
        text = file.read(LOG_BYTES).decode(errors="replace").replace("\r", "\n")
    return text.partition("\n")[2] if start else text


def _with_tokens(rows: list[list[str]], details: list[_RunDetails]) -> Iterator[str]:
    texts = [("the table", "\n".join(map(" ".join, rows)))]
    for each in details:
        parts = [*each.facts.items(), *each.logs]
        texts += [(f"{title} of run {each.name}", text) for title, text in parts]
    for title, text in texts:
        if tokens.is_in(text.replace("\0", " ").encode(errors="replace")):
            yield title
