"""Save what a call returned or raised, and load it on the caller's side."""

from __future__ import annotations

import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from packjob.client import pickling, protocol
from packjob.errors import PackjobError


class RemoteTraceback(Exception):  # noqa: N818 (concurrent.futures has one of this name)
    """Is the cause of an exception that a job raised, and shows where that was."""


class Outcome(NamedTuple):
    value: Any  # what was returned, or else the exception
    traceback: str | None = None


def save_value(value: object, work: Path, rank: int) -> None:
    _save(None, pickling.Writer(work, is_result=True).dumps(value), work, rank)


def save_error(error: BaseException, work: Path, rank: int) -> None:
    import traceback  # imported late, since each import delays every job

    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    content = b""
    with suppress(Exception):  # the traceback says enough
        content = pickling.Writer(work).dumps(error)
    _save(text, content, work, rank)


def load(outputs: Path, rank: int, project: Path) -> Outcome | None:
    """Return None if the task left none. A path that the job wrote to is found among `outputs`."""
    if not (path := outputs / protocol.outcome(rank)).exists():
        return None
    text, content = pickle.loads(path.read_bytes())
    try:
        value = pickling.loads(
            content, lambda inner: (outputs if (outputs / inner).exists() else project) / inner
        )
    except Exception as error:
        if text is None:
            cause = f"the result in {path} cannot be loaded here: {error!r}"
            value = PackjobError(f"{cause}. Install the job's packages, or return plain values.")
            return Outcome(value, str(value))
        value = PackjobError(f"the call raised {text.splitlines()[-1]}")
    if text is not None:
        value.__cause__ = RemoteTraceback(f"\n{text}")
    return Outcome(value, text)


def _save(text: str | None, content: bytes, work: Path, rank: int) -> None:
    path = work / protocol.outcome(rank)
    (draft := path.with_suffix(".draft")).write_bytes(pickle.dumps((text, content)))
    draft.replace(path)
