"""Set the day for which uv resolves, and tell the user."""

from dataclasses import replace
from datetime import date

from packjob import progress
from packjob.build.lock import python_versions
from packjob.build.lock.choices import Choices
from packjob.build.lock.history import History
from packjob.build.lock.pypi.cutoff import Cutoff
from packjob.build.lock.pypi.uv import Uv, UvError
from packjob.pins import Environment


def cutoff(uv: Uv, day: date | None, history: History, earlier: Environment | None) -> Cutoff:
    """Exempt exact pins, the lock's own pins, and the lines that the user has written lately."""
    if day is None:
        return Cutoff()
    if not _has_upload_dates(uv):
        progress.say(f"  the package index gives no upload dates, so it cannot be read as of {day}")
        return Cutoff()
    requested = uv.requested
    lines = requested.pip + requested.constraints + requested.hinted + requested.added
    names = [line.name for line in lines if line.is_exact]
    names += [package.name for package in earlier.distributions] if earlier else []
    if not history.spec.keys.as_of:
        names += [line.name for line in requested.pip if not history.is_old(line)]
    return Cutoff(day).without(filter(None, names))


def for_python(uv: Uv, choices: Choices, is_set: bool) -> Cutoff:
    """Return the cutoff for uv's Python. A day that is not set moves on until there are wheels."""
    if (day := uv.cutoff.day) is None:
        return uv.cutoff
    reason = choices.reason
    if not is_set and day < (first := python_versions.first_day_with_wheels(uv.target.python)):
        day, reason = first, "the first day with wheels for this Python"
    remedy = "" if is_set else ". `packjob lock --upgrade` takes today's"
    progress.say(f"  taking packages as of {day}, {reason}{remedy}")
    return replace(uv.cutoff, day=day)


def _has_upload_dates(uv: Uv) -> bool:
    """Return False if the index gives no date even for pip, as many mirrors do not."""
    uv = replace(uv, target=replace(uv.target, python="3.12"))
    try:
        entries = uv.solve(["pip"], "--no-deps")
    except UvError:
        return True  # uv applies no day to a folder of files
    files = [file for entry in entries for file in entry.get("wheels", [])]
    return any("upload-time" in file or not file["url"].startswith("http") for file in files)


def of_newest_pin(uv: Uv) -> date | None:
    """Return the day on which the last of the exactly pinned versions came out."""
    pins = [line for line in uv.requested.pip + uv.requested.hinted if line.is_exact]
    try:
        entries = uv.solve([line.text for line in pins], "--no-deps") if pins else []
    except UvError:
        return None
    uploads = (
        [file["upload-time"] for file in files if "upload-time" in file]
        for files in ([*entry.get("wheels", []), entry.get("sdist", {})] for entry in entries)
    )
    return max((min(times).date() for times in uploads if times), default=None)
