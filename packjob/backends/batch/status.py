"""Find a batch's jobs and arrays from the output of its submit command."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from packjob.agent.protocol import EXIT_RECORD, PROGRESS, UNPACKING
from packjob.agent.records import Exit
from packjob.backends import status
from packjob.backends.batch import arrays, scripts
from packjob.backends.batch.arrays import Array
from packjob.backends.batch.pacing import Pacing
from packjob.backends.job_status import JobHandle, JobStatus, State
from packjob.errors import PackjobError
from packjob.transport import process
from packjob.transport.base import NOT_FOUND, Reply, Transport

_WATCHED = (EXIT_RECORD, f"scratch/{PROGRESS}", UNPACKING)


class StatusReader(status.StatusReader):
    # Patterns for the user's variables that would change which jobs the scheduler's commands list.
    ignored_variables: ClassVar[Sequence[str]]

    def __init__(
        self, transport: Transport, folder: str, more_id_files: Sequence[str] = ()
    ) -> None:
        self.output_file = f"{self.scheduler.lower()}.id"
        super().__init__(transport, folder, [self.output_file, arrays.FILE, *more_id_files])
        self.submitted_ids: list[str] = []  # of whole arrays, and of jobs that are not arrays
        self.output = ""  # of the submit command
        self._pacing, self._seen_starting = Pacing(), set[int]()

    def call(self, *command: str, lines: Sequence[str] = ()) -> Reply:
        """Run one of the scheduler's commands. `lines` are more arguments, of any number."""
        words = ["env", *self._environment(), *(["xargs"] if lines else []), *command]
        script = scripts.text(__package__, "without.sh")
        filtered = process.script(script, " ".join(self.ignored_variables), *words)
        if (reply := self.transport.run(self.folder, filtered, lines)).code == NOT_FOUND:
            raise PackjobError(self.not_found_message(command[0]))
        return reply

    def not_found_message(self, program: str) -> str:
        return (
            f"there is no {program} on {self.transport.name}. Check that it is a login node of "
            f"{self.scheduler} with the command on PATH; a site's `ssh:` names another host."
        )

    def _is_fresh(self, handles: Sequence[JobHandle]) -> bool:
        known = [handle for handle in handles if handle.position in self.ids]
        is_known = self._has_arrived and all(h.position in self._last for h in known)
        if is_known and not self._pacing.allows_query():
            is_ending = self._follow_files([h for h in known if not self._is_final(h)])
            if not (is_ending and self._pacing.allows_follow_up()):
                return True
        self._pacing.note_query()
        return False

    def _is_final(self, handle: JobHandle) -> bool:
        return self._last[handle.position].state.is_final

    def _follow_files(self, live: Sequence[JobHandle]) -> bool:
        """Take a job's start and a clean end from its files. Return whether any other is ending."""
        names = [f"{handle.folder}/{name}" for handle in live for name in _WATCHED]
        files, is_ending = self.transport.read_all(self.folder, names), False
        for handle in live:
            position = handle.position
            text, *signs = (files.get(f"{handle.folder}/{name}") for name in _WATCHED)
            record = Exit.parse(text) if text else None
            if record and record.succeeded and not (record.cause or position in self._cancelled):
                if not any(signs):  # or it is still removing its scratch folder
                    self._last[position] = JobStatus(State.LOST)
            elif text or position in self._cancelled:
                is_ending = True
            elif any(signs) and position not in self._seen_starting:
                self._seen_starting.add(position)  # once, since a killed job leaves these files
                self._last[position] = JobStatus(State.RUNNING)
        return is_ending

    def _job_ids(self, files: Mapping[str, bytes]) -> dict[int, str]:
        self.output = files.get(self.output_file, b"").decode(errors="replace")
        ids = self._ids_in(self.output)
        planned = list(map(Array.parse, files.get(arrays.FILE, b"").decode().splitlines()))
        self.is_sweep = bool(planned)
        if not planned:
            planned, ids = [Array(0, 1, "", 0, 0)], ids[-1:]
        may_lack_ids = (
            len(ids) < len(planned) and str(planned[len(ids)].position) not in self._ended
        )
        # The submit command may be killed, or give up, after the controller has taken the job.
        if (
            may_lack_ids
            and self._may_search
            and (found := sorted(self._ids_from_folder() - {*ids}, key=int))
        ):
            ids += found
            self.write(self.output_file, "\n".join([*self.output.splitlines(), *found, ""]))
        self.submitted_ids = ids
        return {
            array.position + number: self._element_id(job_id, number) if array.indexes else job_id
            for array, job_id in zip(planned, ids, strict=False)
            for number in range(array.count)
        }

    @property
    def _may_search(self) -> bool:
        """Return whether all of the folder's jobs come from the submit command."""
        return True

    @abstractmethod
    def _environment(self) -> list[str]:
        """Return the variables to set for the scheduler's commands, each as NAME=VALUE."""

    @abstractmethod
    def _ids_in(self, output: str) -> list[str]:
        """Return the job ids in the submit command's output. An id may also be alone on a line."""

    @abstractmethod
    def _element_id(self, array: str, number: int) -> str:
        """Return the id of one job of an array. `number` counts from 0."""

    @abstractmethod
    def _ids_from_folder(self) -> set[str]:
        """Return the ids of the listed jobs and arrays that were submitted from this folder."""

    def _is_own_folder(self, path: str) -> bool:
        """Return whether a job's folder is this batch's. Schedulers reuse ids, so check both."""
        tail = self.folder.rpartition("runs/")[2]  # the part before may differ because of links
        return path.rstrip("/").endswith(f"/{tail}")
