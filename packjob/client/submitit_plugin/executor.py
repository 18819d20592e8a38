"""The executor behind submitit.AutoExecutor(folder, cluster="packjob")."""

from __future__ import annotations

import inspect
import os
from pathlib import Path
from typing import Any

import submitit
from submitit.core import utils

_SLURM = "slurm_"
_OWN_FILES = ("_submitted.pyz", "_submitted.pkl", "_result.pkl", "_log.out", "_log.err")


class PackjobExecutor(submitit.Executor):
    """submitit loads this into every program, so the rest of the client is imported late."""

    def __init__(self, folder: str | Path, **own: Any) -> None:
        super().__init__(folder)
        self._internal_update_parameters(**own)

    @classmethod
    def affinity(cls) -> int:
        return -1  # so that only a program which names this cluster gets it

    @classmethod
    def _valid_parameters(cls) -> set[str]:
        # One of Slurm's names here would capture that name in programs which give it no prefix.
        return {"site", "project", "keywords"}

    def _internal_update_parameters(self, **kwargs: Any) -> None:
        self.parameters.update({**kwargs, **_for_slurm()})

    def _internal_process_submissions(
        self, delayed_submissions: list[utils.DelayedSubmission]
    ) -> list[submitit.Job[Any]]:
        from packjob.client import calls
        from packjob.client.archive import Call
        from packjob.client.submitit_plugin import jobs, requeue

        parameters = dict(self.parameters)
        keywords = {name: parameters.pop(name, None) for name in ("site", "project")}
        keywords.update(parameters.pop("keywords", {}))
        logs = utils.JobPaths.get_first_id_independent_folder(self.folder)
        wanted = [Call(each.function, each.args, each.kwargs) for each in delayed_submissions]
        methods = (requeue.checkpoint_method(call.function) for call in wanted)
        resumable = [index for index, method in enumerate(methods) if callable(method)]
        folder = calls.Options(keywords).in_job(logs) / self.folder.relative_to(logs)
        settings = {
            "resumable": resumable,
            "callers_folder": str(logs),
            "submitit_folder": str(folder),
            "stderr_to_stdout": parameters.pop("stderr_to_stdout", False),
            "max_num_timeout": parameters.pop("max_num_timeout", 3),
        }
        logs.mkdir(parents=True, exist_ok=True)
        draft = logs / f".{os.urandom(8).hex()}.pyz"
        try:
            own = [draft, *(path for path in logs.rglob("*") if path.name.endswith(_OWN_FILES))]
            options = calls.Options(
                keywords, parameters, settings, ["submitit"], logs, own, bool(resumable)
            )
            run = calls.submit(wanted, options, keep=draft)
            array = jobs.Array(run, draft.replace(logs / f"{run.name}_submitted.pyz"), logs)
        finally:
            draft.unlink(missing_ok=True)
        return [jobs.PackjobJob.of(array, index, self.folder) for index in range(run.count)]


def _for_slurm() -> dict[str, Any]:
    """Return the slurm_ keywords of the AutoExecutor's method that has called this executor.

    AutoExecutor drops those for every cluster but Slurm, and has no hook by which to get them.
    """
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), submitit.AutoExecutor):
        frame = frame.f_back
    given: dict[str, Any] = frame.f_locals["kwargs"] if frame else {}
    return {key[len(_SLURM) :]: value for key, value in given.items() if key.startswith(_SLURM)}
