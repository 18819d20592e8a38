"""Make one call in a job. Usage: python calls.pyz INDEX"""

from __future__ import annotations

import json
import numbers
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packjob.client import archive, outcomes, protocol
from packjob.client.submitit_plugin import variables


def main() -> None:
    path, index, work = Path(sys.argv[0]).absolute(), int(sys.argv.pop()), Path.cwd()
    settings, rank = archive.read_settings(path), int(os.environ.get("RANK", "0"))
    sys.path[:1] = [str(path), *(str(work / folder) for folder in settings["path"])]
    if settings.get("stderr_to_stdout"):
        os.dup2(1, 2)
    if logs := settings["logs"]:  # the agent keeps all files if a pattern of `outputs` matches none
        (work / logs).mkdir(parents=True, exist_ok=True)
        (work / logs / protocol.PLACEHOLDER).touch()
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

    def locate(inner: str) -> Path:
        if Path(inner).is_relative_to(protocol.LOGS) and _is_mounted(
            settings.get("callers_folder")
        ):
            return Path(settings["callers_folder"], Path(inner).relative_to(protocol.LOGS))
        return work / inner

    if folder := settings.get("submitit_folder"):
        variables.export(index, settings["count"], locate(folder))
    call = archive.read_call(path, index, locate)
    if folder and ("callers_folder" in settings or "submitit" in sys.modules):
        variables.hide_ranks()
    if index not in settings.get("resumable", ()):
        return call.function(*call.args, **call.kwargs)

    from packjob.client.submitit_plugin import requeue

    is_alone = "RANK" not in at_start
    return requeue.run(call, settings["max_num_timeout"], start_again if is_alone else None)


def _is_mounted(log_folder: str | None) -> bool:
    """Return whether the job sees submitit's own folder, in which the calls are kept."""
    return log_folder is not None and any(Path(log_folder).glob("*.pyz"))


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
