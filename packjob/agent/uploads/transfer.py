"""Get results off a node whose scratch folder is deleted when the job ends, as on HTCondor."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import ContextManager

from .. import files, restarts
from ..protocol import EXIT_RECORD, RESULTS
from ..records import Exit
from ..task import Task
from .periodic import PeriodicUpload
from .uploader import Uploader


class Transfer:
    def __init__(self, task: Task, scratch: Path, submitted: Path, is_restart: bool) -> None:
        self._task, self._scratch, self._submitted = task, scratch, submitted
        self._is_restart = is_restart

    def keep_last_upload(self) -> None:
        """Rename the last attempt's upload, which a job that starts over would replace."""
        if self._is_restart and not self._task.restarts:
            self._uploader().keep_as(self._task.attempt - 1)

    def while_running(self) -> ContextManager[None]:
        """Return a context in which the checkpoint is uploaded periodically."""
        if not (names := self._task.checkpoint):
            return nullcontext()
        return PeriodicUpload(self._scratch, names, self._uploader()).running()

    def finish(self, record: Exit, rank: int, leftovers: dict[str, Path], is_at_risk: bool) -> None:
        """Upload the results if HTCondor may not transfer them, and else prepare them for that.

        It transfers nothing from a job that it is stopping, or that it holds for its memory.
        `leftovers` are the files that could not be gathered, by their names among the results.
        """
        task, results, uploader = self._task, self._scratch / RESULTS, self._uploader(rank)
        must_upload = is_at_risk or leftovers or record.goes_on or uploader.has_folder_moved()
        if must_upload and uploader.send(leftovers):
            for path in list(results.iterdir()):
                if record.goes_on or path.name != EXIT_RECORD:
                    files.remove(path)
            return
        if not record.goes_on:
            restarts.write_times(task.checkpoint, results)
        if task.restarts or self._is_restart:
            restarts.pack(record, results)

    def _uploader(self, rank: int = 0) -> Uploader:
        return Uploader(self._scratch, self._submitted, rank)
