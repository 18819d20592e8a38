"""Find a batch's jobs and arrays from the output of its submit command."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from packjob.backends import status
from packjob.backends.batch import arrays, scripts
from packjob.backends.batch.arrays import Array
from packjob.errors import PackjobError
from packjob.transport import process
from packjob.transport.base import NOT_FOUND, Reply, Transport


class StatusReader(status.StatusReader):
    # Patterns for the user's variables that would change which jobs the scheduler's commands list.
    ignored_variables: ClassVar[Sequence[str]]

    def __init__(self, transport: Transport, folder: str) -> None:
        self.output_file = f"{self.scheduler.lower()}.id"
        super().__init__(transport, folder, [self.output_file, arrays.FILE])
        self.submitted_ids: list[str] = []  # of whole arrays, and of jobs that are not arrays
        self.output = ""  # of the submit command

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
        if may_lack_ids and (found := sorted(self._ids_from_folder() - {*ids}, key=int)):
            ids += found
            self.write(self.output_file, "\n".join([*self.output.splitlines(), *found, ""]))
        self.submitted_ids = ids
        return {
            array.position + number: self._element_id(job_id, number) if array.indexes else job_id
            for array, job_id in zip(planned, ids, strict=False)
            for number in range(array.count)
        }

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
