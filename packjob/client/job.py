"""Make one call in a job. Usage: python calls.pyz INDEX"""

from __future__ import annotations

import json
import numbers
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packjob.client import archive, outcomes
from packjob.client.submitit_plugin import variables


def main() -> None:
    path, index, work = Path(sys.argv[0]).absolute(), int(sys.argv.pop()), Path.cwd()
    settings, rank = archive.read_settings(path), int(os.environ.get("RANK", "0"))
    sys.path[:1] = [str(path), *(str(work / folder) for folder in settings["path"])]
    if settings.get("stderr_to_stdout"):
        os.dup2(1, 2)
    try:
        value = _call(path, index, settings)
        outcomes.save_value(value, work, rank)
    except (Exception, SystemExit) as error:
        outcomes.save_error(error, work, rank)
        if isinstance(error, SystemExit) and not error.code:
            sys.exit("packjob: the function called sys.exit. Have it return instead.")
        raise
    if rank == 0:
        _write_metrics(value, work / "metrics.json")


def _call(path: Path, index: int, settings: dict[str, Any]) -> object:
    work, at_start = Path.cwd(), dict(os.environ)

    def start_again() -> None:
        os.chdir(work)
        os.execve(sys.executable, [sys.executable, str(path), str(index)], at_start)

    if folder := settings.get("submitit_folder"):
        variables.export(index, settings["count"], str(work / folder))
    call = archive.read_call(path, index, work)
    if index not in settings.get("resumable", ()):
        return call.function(*call.args, **call.kwargs)

    from packjob.client.submitit_plugin import requeue

    is_alone = "RANK" not in at_start
    return requeue.run(call, settings["max_num_timeout"], start_again if is_alone else None)


def _write_metrics(value: object, path: Path) -> None:
    """Let `results` show the numbers that were returned, unless the call wrote metrics itself."""
    named = value if isinstance(value, Mapping) else {"result": value}
    metrics = {
        str(name): int(it) if isinstance(it, numbers.Integral) else float(it)
        for name, it in named.items()
        if isinstance(it, numbers.Real)
    }
    if metrics and not path.exists():
        path.write_text(json.dumps(metrics))
