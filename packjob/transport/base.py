"""What a host is."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from packjob.errors import PackjobError
from packjob.store.cache import Blob, Cache, chunks
from packjob.transport import process
from packjob.transport.process import Session

NOT_FOUND = 127
KNOCKS = 60
MOST_READ = 4 << 20
BLOBS = "blobs"  # in the store; and a link to that, among the submitted files of a job with layers


@dataclass(frozen=True)
class Reply:
    code: int
    stdout: str
    stderr: str

    @property
    def told(self) -> str:
        """The cause of a failure, on one line."""
        return " ".join((self.stderr.strip() or self.stdout).split()) or f"exit code {self.code}"

    def answer_of(self, program: str) -> str:
        """What a scheduler's command printed, if it succeeded."""
        if self.code:
            raise PackjobError(f"{program} failed: {self.told}\nTry again later.")
        return self.stdout


@dataclass(frozen=True)
class ExecCommand:
    """A scheduler's way to run `pipes.BOOT` beside a running job, in the folder where it began."""

    command: list[str]
    too_early: str | None = None  # in its message, if a later try may work


class Login(Protocol):
    """A dataclass that says how to reach a site. run.json keeps it, as the site may be edited."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def store(self) -> str: ...

    @property
    def place(self) -> object:
        """Two logins whose places are equal see the same files."""


class Transport(ABC):
    name: str
    login: Login | None = None  # None: it is this machine

    @abstractmethod
    def session(self, folder: str, command: Sequence[str]) -> AbstractContextManager[Session]:
        """A command that is not there gives the code NOT_FOUND."""

    @abstractmethod
    def read(self, folder: str, name: str, start: int = 0) -> bytes:
        """Up to MOST_READ bytes of a file, and none if it is not there."""

    @abstractmethod
    def read_all(self, folder: str, names: Sequence[str]) -> dict[str, bytes]:
        """Small files of text, in one call. Those that are not there are left out."""

    @abstractmethod
    def ship(
        self,
        run: Path,
        submitted: str,
        shared: Mapping[str, Blob],
        layers: Collection[Blob],
        cache: Cache,
    ) -> str:
        """Make a run's `submitted` folder available on the host, and give the run's path there.

        `shared` names the files that other runs may have sent already.
        `layers` go to the store and have no name of their own in the folder.
        """

    @abstractmethod
    def discard(self, folder: str) -> None:
        """Undo `ship`."""

    def run(self, folder: str, command: Sequence[str], lines: Sequence[str] = ()) -> Reply:
        """`lines` are its input, of which there may be more than a command line holds."""
        with self.session(folder, command) as session:
            stdout = session.exchange(lines).decode(errors="replace")
        return Reply(session.code, stdout, session.stderr)

    def stream(self, folder: str, name: str, start: int) -> Iterator[bytes]:
        """The rest of a file of any size, in one call."""
        with self.session(folder, ["tail", "-c", f"+{start + 1}", name]) as session:
            session.hang_up()
            yield from chunks(session.stdout)

    def write(self, folder: str, name: str, content: bytes) -> None:
        """A file that only the user can read. Its content is in no process's arguments."""
        text = 'umask 077 && cat >"$1.$$" && mv -f -- "$1.$$" "$1" || { rm -f -- "$1.$$"; false; }'
        with self.session(folder, process.script(text, name)) as session:
            session.stdin.write(content)
        if session.code:
            raise PackjobError(
                f"{self.name}: {folder}/{name} cannot be written: {session.told}. "
                "Check that the folder is writable and within your quota."
            )

    @contextmanager
    def beside(self, folder: str, door: ExecCommand, command: Sequence[str]) -> Iterator[Session]:
        """A command beside a running job."""
        for _ in range(KNOCKS):
            with self._knock(folder, door) as session:
                if has_entered := session.enter(command):
                    yield session
            if has_entered:
                return
            if not (door.too_early and door.too_early in session.stderr):
                break
            time.sleep(1)
        raise PackjobError(
            f"{door.command[0]} cannot reach the job: {session.told}. "
            "The job may have ended, or the site may not allow it. See `packjob status`."
        )

    def _knock(self, folder: str, door: ExecCommand) -> AbstractContextManager[Session]:
        return self.session(folder, door.command)
