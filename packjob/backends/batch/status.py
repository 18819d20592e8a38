"""A batch's jobs and arrays, as its submit command has named them."""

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
    # Patterns for the user's variables that would change what the scheduler's commands see.
    filters: ClassVar[Sequence[str]]

    def __init__(self, host: Transport, folder: str) -> None:
        self.answer_file = f"{self.scheduler.lower()}.id"
        super().__init__(host, folder, [self.answer_file, arrays.FILE])
        self.given: list[str] = []  # the ids of whole arrays, and of other jobs
        self.answer = ""  # of the submit command

    def call(self, *command: str, lines: Sequence[str] = ()) -> Reply:
        """Runs one of the scheduler's commands, with `lines` as more arguments."""
        words = ["env", *self._settings(), *(["xargs"] if lines else []), *command]
        script = scripts.text(__package__, "without.sh")
        whole = process.script(script, " ".join(self.filters), *words)
        if (reply := self.host.run(self.folder, whole, lines)).code == NOT_FOUND:
            raise PackjobError(self.absence(command[0]))
        return reply

    def absence(self, program: str) -> str:
        return (
            f"there is no {program} on {self.host.name}. Check that it is a login node of "
            f"{self.scheduler} with the command on PATH; a site's `ssh:` names another host."
        )

    def _identify(self, files: Mapping[str, bytes]) -> dict[int, str]:
        self.answer = files.get(self.answer_file, b"").decode(errors="replace")
        given = self._ids_in(self.answer)
        planned = list(map(Array.parse, files.get(arrays.FILE, b"").decode().splitlines()))
        self.is_sweep = bool(planned)
        planned, given = (planned, given) if planned else ([Array(0, 1, "", 0, 0)], given[-1:])
        is_open = (
            len(given) < len(planned) and str(planned[len(given)].position) not in self._endings
        )
        # The submit command may be killed, or give up, after the controller has taken the job.
        if is_open and (found := sorted(self._own_ids() - {*given}, key=int)):
            given += found
            self.write(self.answer_file, "\n".join([*self.answer.splitlines(), *found, ""]))
        self.given = given
        return {
            array.position + number: self._element(own, number) if array.indexes else own
            for array, own in zip(planned, given, strict=False)
            for number in range(array.count)
        }

    @abstractmethod
    def _settings(self) -> list[str]:
        """The variables that the scheduler's commands get, each as NAME=VALUE."""

    @abstractmethod
    def _ids_in(self, answer: str) -> list[str]:
        """Those in the answer file, where each may also stand alone on a line."""

    @abstractmethod
    def _element(self, array: str, number: int) -> str:
        """The id of an array's job. `number` counts from 0."""

    @abstractmethod
    def _own_ids(self) -> set[str]:
        """Of the jobs and whole arrays that the scheduler has from this folder."""

    def _is_own(self, place: str) -> bool:
        """Jobs are known by their folder, since the id of a forgotten one may be another's."""
        tail = self.folder.rpartition("runs/")[2]  # what comes before may lead through links
        return place.rstrip("/").endswith(f"/{tail}")
