"""The interface through which a backend runs commands and moves files on a site."""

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
from packjob.transport.store import Store

NOT_FOUND = 127  # the shell's exit code for a command that does not exist
EXEC_ATTEMPTS = 60
READ_LIMIT = 4 << 20
# The store's folder of blobs. A job that needs layers has a link of this name to that folder.
BLOBS = "blobs"


@dataclass(frozen=True)
class Reply:
    """The exit code and the output of a command that has ended."""

    code: int
    stdout: str
    stderr: str

    @property
    def cause(self) -> str:
        """Return the cause of a failure, on one line."""
        return " ".join((self.stderr.strip() or self.stdout).split()) or f"exit code {self.code}"

    def output_of(self, program: str) -> str:
        """Return stdout, or raise an error that names `program` if the command failed."""
        if self.code:
            raise PackjobError(f"{program} failed: {self.cause}\nTry again later.")
        return self.stdout


@dataclass(frozen=True)
class ExecCommand:
    """A command that runs `process.BOOTSTRAP` on a running job's node, in its initial folder."""

    command: list[str]
    retry_if: str | None = None  # if its stderr contains this, a later attempt may work


@dataclass(frozen=True)
class LoginCheck:
    """What `site check` reports about a login that works."""

    summary: str
    missing_rights: Sequence[str] = ()
    remedy: str | None = None  # for the missing rights


class Login(Protocol):
    """Says how to reach a site. It is stored in run.json, since the site's file may change."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def store(self) -> str: ...

    @property
    def location(self) -> object:
        """Return a value that is equal for all logins that see the same files."""


class Transport(ABC):
    """Runs commands and moves files on a site. Each `folder` is a path on that site."""

    name: str
    login: Login | None = None  # None for this machine
    store: Store | None = None  # if it has one, layers are sent to it while others are being built

    @abstractmethod
    def session(self, folder: str, command: Sequence[str]) -> AbstractContextManager[Session]:
        """Start a command in a folder. Its exit code is NOT_FOUND if it does not exist."""

    @abstractmethod
    def read(self, folder: str, name: str, start: int = 0) -> bytes:
        """Return up to READ_LIMIT bytes of a file, or no bytes if it does not exist."""

    @abstractmethod
    def read_all(self, folder: str, names: Sequence[str]) -> dict[str, bytes]:
        """Read several small text files in one call, leaving out those that do not exist."""

    @abstractmethod
    def upload(
        self,
        run: Path,
        submitted: str,
        shared: Mapping[str, Blob],
        layers: Collection[Blob],
        cache: Cache,
    ) -> str:
        """Make a run's `submitted` folder available on the site, and return the run's path there.

        `shared` names the files that other runs may have uploaded already.
        `layers` go to the store and have no name of their own in the folder.
        """

    @abstractmethod
    def discard(self, folder: str) -> None:
        """Remove the copy of a run's folder that `upload` made."""

    def has_folder(self, folder: str) -> bool:
        """Check that a folder exists and can be entered."""
        return self.run(folder, ["true"]).code == 0

    def check_setup(self) -> None:
        """Raise an error if the site's setup lines fail, and so would every command."""
        return

    def user(self) -> str | None:
        """Return who the user is, if several users' files on the site have the same owner."""
        return None

    def check_login(self) -> LoginCheck | None:
        """Contact the site, or raise an error. Return None if there is no login to check."""
        return None

    @contextmanager
    def temporary_store(self, store: str) -> Iterator[None]:
        """When the block ends, remove a store and stop whatever was started to reach it."""
        yield

    def run(self, folder: str, command: Sequence[str], lines: Sequence[str] = ()) -> Reply:
        """Run a command to its end. `lines` are its stdin, so they may be of any number."""
        with self.session(folder, self._with_setup(command)) as session:
            stdout = session.communicate(lines).decode(errors="replace")
        return Reply(session.code, stdout, session.stderr)

    def stream(self, folder: str, name: str, start: int) -> Iterator[bytes]:
        """Yield a file of any size from the offset `start` on, in one call."""
        with self.session(folder, ["tail", "-c", f"+{start + 1}", name]) as session:
            session.close_stdin()
            yield from chunks(session.stdout)

    def write(self, folder: str, name: str, content: bytes) -> None:
        """Write a file that only the user can read. The content never shows in a process list."""
        text = 'umask 077 && cat >"$1.$$" && mv -f -- "$1.$$" "$1" || { rm -f -- "$1.$$"; false; }'
        with self.session(folder, process.script(text, name)) as session:
            session.stdin.write(content)
        if session.code:
            raise PackjobError(
                f"{self.name}: {folder}/{name} cannot be written: {session.cause}. "
                "Check that the folder is writable and within your quota."
            )

    @contextmanager
    def exec_in_job(
        self, folder: str, exec_command: ExecCommand, command: Sequence[str]
    ) -> Iterator[Session]:
        """Start a command on the node of a running job."""
        for _ in range(EXEC_ATTEMPTS):
            with self._start_exec(folder, exec_command) as session:
                if has_started := session.start_command(command):
                    yield session
            if has_started:
                return
            if not (exec_command.retry_if and exec_command.retry_if in session.stderr):
                break
            time.sleep(1)
        raise PackjobError(
            f"{exec_command.command[0]} cannot reach the job: {session.cause}. "
            "The job may have ended, or the site may not allow it. See `packjob status`."
        )

    def _start_exec(
        self, folder: str, exec_command: ExecCommand
    ) -> AbstractContextManager[Session]:
        return self.session(folder, self._with_setup(exec_command.command))

    def _with_setup(self, command: Sequence[str]) -> Sequence[str]:
        """Wrap a command so that it finds the scheduler's programs."""
        return command
