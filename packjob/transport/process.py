"""Commands whose input and output are streams, and commands that are started through another."""

import os
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BufferedReader
from typing import IO, cast

# A login shell, which may be csh or fish, sees only this. The real command follows on stdin.
BOOT = """exec sh -c 'IFS= read -r line; eval "$(printf %b "$line")"'"""
# Whatever the user's shell profile prints comes before this line.
_START = b"packjob-output-follows\n"


@dataclass
class Session:
    stdin: IO[bytes]
    stdout: BufferedReader
    code: int = 0  # these two are set as the session ends
    stderr: str = ""

    @property
    def told(self) -> str:
        """The cause of a failure, on one line."""
        return " ".join(self.stderr.split()).rstrip(".") or f"exit code {self.code}"

    def hang_up(self) -> None:
        """End the command's input."""
        with suppress(BrokenPipeError):
            self.stdin.close()

    def exchange(self, lines: Sequence[str]) -> bytes:
        """Give the command its whole input, and take its whole output."""

        def feed() -> None:
            with suppress(BrokenPipeError):
                self.stdin.write(os.fsencode("".join(f"{line}\n" for line in lines)))
            self.hang_up()

        (feeder := threading.Thread(target=feed, daemon=True)).start()
        output = self.stdout.read()
        feeder.join()
        return output

    def enter(self, command: Sequence[str]) -> bool:
        """Have a session that runs BOOT become the command's. Tells whether it has."""
        script = f"printf '\\n%s' {shlex.quote(_START.decode())}; exec {shlex.join(command)}"
        with suppress(BrokenPipeError):
            self.stdin.write(os.fsencode(script.replace("\\", "\\\\").replace("\n", "\\n") + "\n"))
            self.stdin.flush()
        return _START in self.stdout


@contextmanager
def started(command: Sequence[str], folder: str | None = None) -> Iterator[Session]:
    # A file, because a jump host's ssh outlives this one and would hold a pipe open.
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(
            command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
        ) as process:
            assert process.stdin is not None
            session = Session(process.stdin, cast(BufferedReader, process.stdout))
            try:
                yield session
            except BaseException:
                process.terminate()
                raise
            finally:
                session.hang_up()
            session.stdout.read()
        errors.seek(0)
        session.code, session.stderr = process.returncode, errors.read().decode(errors="replace")


def script(text: str, *arguments: str) -> list[str]:
    """The command that runs a script which is sent along, so that nothing need be installed."""
    return ["sh", "-c", text, "packjob", *arguments]
