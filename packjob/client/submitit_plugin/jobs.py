"""A call, as a job of submitit's."""

from __future__ import annotations

import shutil
import time
from pathlib import Path
from typing import Any

import submitit
from submitit.core import core, utils

from packjob.client import archive
from packjob.client.calls import CallRun

# Slurm's words, which is what programs compare with.
_STATES = {"queued": "PENDING", "held": "PENDING", "done": "COMPLETED", "lost": "NODE_FAIL"}


class Array:
    """Holds what the jobs of one run share."""

    def __init__(self, calls: CallRun, kept: Path, log_folder: Path) -> None:
        self.calls, self.kept, self.log_folder = calls, kept, log_folder
        self._refreshed = 0.0

    def refresh(self, is_forced: bool = False) -> None:
        if is_forced or time.time() - self._refreshed > self.calls.pause_s:
            self.calls.refresh()
            self._refreshed = time.time()


class _Unwatched(core.InfoWatcher):
    """Keeps no list of jobs, since each asks its own array."""

    def register_job(self, job_id: str) -> None:
        pass


class PackjobJob(submitit.Job[Any]):
    watcher = _Unwatched()
    _results_timeout_s = 0  # `done` has written the result if there is one
    _array: Array
    _index: int
    _is_delivered = False

    @classmethod
    def of(cls, array: Array, index: int, folder: Path) -> PackjobJob:
        run = array.calls
        job_id = f"{run.name}_{index}" if run.count > 1 else run.name
        job = cls(folder, job_id, range(run.tasks))
        for each in (job, *job._sub_jobs):
            vars(each).update(_array=array, _index=index)
        return job

    @property
    def state(self) -> str:
        return self.get_info("standard")["State"]

    def get_info(self, mode: str = "force") -> dict[str, str]:
        if mode != "cache" and not self._array.calls.has_ended(self._index):
            self._array.refresh(mode == "force")
        status = self._array.calls.statuses.get(self._index)
        state = _STATES.get(status["state"], status["state"].upper()) if status else "UNKNOWN"
        return {"JobID": self.job_id, "State": state}

    def done(self, force_check: bool = False) -> bool:
        if self._sub_jobs:
            return all([each.done(force_check) for each in self._sub_jobs])  # noqa: C419 (no short cut)
        if self._is_delivered or self.paths.result_pickle.exists():
            return True
        self.get_info("force" if force_check else "standard")
        if has_ended := self._array.calls.has_ended(self._index):
            self._deliver()
            self._is_delivered = True
        return has_ended

    def wait(self) -> None:
        while not self.done():
            time.sleep(min(self._array.calls.pause_s, 1))

    def cancel(self, check: bool = True) -> None:
        try:
            self._array.calls.cancel([self._index])
        except Exception:
            if check:
                raise

    def submission(self) -> utils.DelayedSubmission:
        locate = self._array.calls.project.joinpath
        function, args, kwargs = archive.read_call(self._array.kept, self._index, locate)
        return utils.DelayedSubmission(function, *args, **kwargs)

    def __del__(self) -> None:
        if self._cancel_at_deletion and not self._array.calls.has_ended(self._index):
            self.cancel(check=False)

    def _get_logs_string(self, name: str) -> str | None:
        if self.done():
            return super()._get_logs_string(name)
        return self._array.calls.log(self._index, self.task_id or 0, name) or None

    def _deliver(self) -> None:
        """Put a task's logs, files and result where submitit has them."""
        run, index, rank, paths = self._array.calls, self._index, self.task_id or 0, self.paths
        paths.folder.mkdir(parents=True, exist_ok=True)
        if rank == 0:
            run.copy_outputs(index, self._array.log_folder)
        logs = Path(run.statuses[index]["folder"], f"task-{rank}" if run.tasks > 1 else "")
        for name, path in (("stdout", paths.stdout), ("stderr", paths.stderr)):
            shutil.copyfile(logs / name, path) if (logs / name).exists() else path.write_text("")
        if (outcome := run.outcome(index, rank)) is None:
            with paths.stderr.open("a") as log:
                log.write(f"packjob: {run.statuses[index]['summary']}\n")
            return
        pair = ("error", outcome.traceback) if outcome.traceback else ("success", outcome.value)
        with utils.temporary_save_path(paths.result_pickle) as draft:
            utils.cloudpickle_dump(pair, draft)
