"""Start commands whose input and output are streams, directly or through ssh and the like."""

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

# The login shell may be csh or fish, so it is given only this. The real command follows on stdin.
BOOTSTRAP = """exec sh -c 'IFS= read -r line; eval "$(printf %b "$line")"'"""
# Whatever the user's shell profile prints comes before this line.
_START = b"packjob-output-follows\n"


@dataclass
class Session:
    """A running command's streams. `code` and `stderr` are set when it ends."""

    stdin: IO[bytes]
    stdout: BufferedReader
    code: int = 0
    stderr: str = ""

    @property
    def cause(self) -> str:
        """Return the cause of a failure, on one line."""
        return " ".join(self.stderr.split()).rstrip(".") or f"exit code {self.code}"

    def close_stdin(self) -> None:
        with suppress(BrokenPipeError):
            self.stdin.close()

    def communicate(self, lines: Sequence[str]) -> bytes:
        """Write `lines` to stdin, close it, and return all of stdout."""

        def feed() -> None:
            with suppress(BrokenPipeError):
                self.stdin.write(os.fsencode("".join(f"{line}\n" for line in lines)))
            self.close_stdin()

        (feeder := threading.Thread(target=feed, daemon=True)).start()
        output = self.stdout.read()
        feeder.join()
        return output

    def start_command(self, command: Sequence[str]) -> bool:
        """Replace a running BOOTSTRAP with the command, and return whether that worked."""
        script = f"printf '\\n%s' {shlex.quote(_START.decode())}; exec {shlex.join(command)}"
        with suppress(BrokenPipeError):
            self.stdin.write(os.fsencode(script.replace("\\", "\\\\").replace("\n", "\\n") + "\n"))
            self.stdin.flush()
        return _START in self.stdout


@contextmanager
def spawn(command: Sequence[str], folder: str | None = None) -> Iterator[Session]:
    """Start a command on this machine, and wait for it when the block ends."""
    # stderr is a file, because a jump host's ssh outlives this one and would hold a pipe open.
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
                session.close_stdin()
            session.stdout.read()
        errors.seek(0)
        session.code, session.stderr = process.returncode, errors.read().decode(errors="replace")


def script(text: str, *arguments: str) -> list[str]:
    """Return a command that carries a script's text, so that nothing has to be installed."""
    return ["sh", "-c", text, "packjob", *arguments]
