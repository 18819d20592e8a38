"""Commands on another machine, through the system's ssh and so with all of the user's config."""

import functools
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from packjob.errors import PackjobError, redacted

SSH_FAILED = 255
# Long enough for a few commands in a row to be asked for a second factor only once.
PERSIST = "10m"

# The login shell, which may be csh or fish, sees only this. The real command follows on stdin.
_BOOT = """exec sh -c 'IFS= read -r line; eval "$(printf %b "$line")"'"""
# Whatever the user's shell profile prints comes before this line.
_START = b"packjob-output-follows\n"


@dataclass
class Session:
    stdout: IO[bytes]
    code: int = 0  # these two are set as the session ends
    stderr: str = ""


@dataclass(frozen=True)
class Connection:
    destination: str
    options: Sequence[str]

    @contextmanager
    def session(self, command: Sequence[str], stdin: Iterable[bytes] = ()) -> Iterator[Session]:
        """Run a command that prints little until it has read all of its input."""
        script = f"printf '\\n%s' {shlex.quote(_START.decode())}; exec {shlex.join(command)}"
        line = os.fsencode(script.replace("\\", "\\\\").replace("\n", "\\n") + "\n")
        # A file, because a jump host's ssh outlives this one and would hold a pipe open.
        with tempfile.TemporaryFile() as errors:
            with subprocess.Popen(
                [*self._ssh, "--", self.destination, _BOOT],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            ) as ssh:
                assert ssh.stdin is not None
                assert ssh.stdout is not None
                with suppress(BrokenPipeError), ssh.stdin:
                    ssh.stdin.write(line)
                    ssh.stdin.writelines(stdin)
                started = _START in ssh.stdout
                session = Session(ssh.stdout)
                if started:
                    yield session
                    ssh.stdout.read()
            errors.seek(0)
            session.code, session.stderr = ssh.returncode, errors.read().decode(errors="replace")
        if session.code == SSH_FAILED or not started:
            said = redacted(" ".join(session.stderr.split()[-60:])).rstrip(".")
            raise PackjobError(
                f"the host {self.destination} cannot be reached: {said or 'the connection broke'}. "
                f"Check that `{shlex.join(['ssh', *self.options, self.destination])}` works."
            )

    @functools.cached_property
    def _ssh(self) -> list[str]:
        ssh = ["ssh", *self.options, "-T", "-oRemoteCommand=none"]
        try:
            own = subprocess.run([*ssh, "-G", "--", self.destination], capture_output=True).stdout
        except FileNotFoundError:
            raise PackjobError("there is no ssh on PATH. Install the OpenSSH client.") from None
        # A connection that the user shares already is used as it is.
        if b"\ncontrolpath " not in own:
            ssh += [f"-oControlPath={_sockets()}/%C", "-oControlMaster=auto"]
            ssh += [f"-oControlPersist={PERSIST}"]
        for option, unset in (("ConnectTimeout", b"none"), ("ServerAliveInterval", b"0")):
            if b"\n%s %s\n" % (option.lower().encode(), unset) in own:
                ssh.append(f"-o{option}=30")
        return ssh


def _sockets() -> Path:
    """A private folder with a short path: a socket's may have only 104 bytes."""
    folder = Path(f"/tmp/packjob-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PackjobError(f"{folder} is not private to you. Remove it, or set ssh's ControlPath.")
    return folder
