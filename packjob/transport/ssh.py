"""The transport over ssh. It runs the system's client, so all of the user's config applies."""

import functools
import hashlib
import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Self

from packjob.errors import InputError, PackjobError, redacted
from packjob.runtimes import entry
from packjob.spec.site import SiteFile
from packjob.transport import process
from packjob.transport.base import LoginCheck, Reply
from packjob.transport.process import Session
from packjob.transport.remote import RemoteTransport

SSH_FAILED = 255
_SETUP_FAILED = "packjob-setup-failed\n"  # set_up.sh prints it
# The connection stays open this long, so that commands in a row need only one second factor.
PERSIST = "10m"


@dataclass(frozen=True)
class Connection:
    destination: str
    options: Sequence[str]

    @contextmanager
    def session(self, command: Sequence[str]) -> Iterator[Session]:
        with process.spawn([*self._ssh, "--", self.destination, process.BOOTSTRAP]) as session:
            if started := session.start_command(command):
                yield session
        if session.code == SSH_FAILED or not started:
            cause = redacted(" ".join(session.stderr.split()[-60:])).rstrip(".")
            cause = cause or "the connection broke"
            raise PackjobError(
                f"the host {self.destination} cannot be reached: {cause}. "
                f"Check that `{shlex.join(['ssh', *self.options, self.destination])}` works."
            )

    @functools.cached_property
    def _ssh(self) -> list[str]:
        ssh = ["ssh", *self.options, "-T", "-oRemoteCommand=none"]
        try:
            config = subprocess.run(
                [*ssh, "-G", "--", self.destination], capture_output=True
            ).stdout
        except FileNotFoundError:
            raise PackjobError("there is no ssh on PATH. Install the OpenSSH client.") from None
        # If the user has set up connection sharing, those settings stay.
        if b"\ncontrolpath " not in config:
            # ssh's own %C is the same for two hosts of one name behind different gateways.
            name = hashlib.sha256(config + repr(self.options).encode()).hexdigest()[:40]
            ssh += [f"-oControlPath={_socket_folder()}/{name}", "-oControlMaster=auto"]
            ssh += [f"-oControlPersist={PERSIST}"]
        for option, unset in (("ConnectTimeout", b"none"), ("ServerAliveInterval", b"0")):
            if b"\n%s %s\n" % (option.lower().encode(), unset) in config:
                ssh.append(f"-o{option}=30")
        return ssh


@dataclass(frozen=True)
class SshLogin:
    ssh: str
    options: list[str]
    store: str
    setup: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, site: SiteFile) -> Self:
        assert site.ssh
        return cls(site.ssh, site.ssh_options, site.store, site.setup.login)

    @property
    def location(self) -> object:
        return self.ssh


class SshTransport(RemoteTransport):
    login: SshLogin

    def __init__(self, login: SshLogin, programs: Sequence[str] = ()) -> None:
        """Commands get a login shell's variables if none of `programs` is found without them."""
        super().__init__(Connection(login.ssh, login.options), login.store)
        self.login, self._programs = login, programs

    def run(self, folder: str, command: Sequence[str], lines: Sequence[str] = ()) -> Reply:
        reply = super().run(folder, command, lines)
        if reply.code and reply.stderr.endswith(_SETUP_FAILED):
            cause = " ".join(reply.stderr.removesuffix(_SETUP_FAILED).split()) or "no message"
            raise InputError(
                f"a line of the site's setup failed on {self.name} ({cause}). "
                "Correct setup.login in the site's file."
            )
        return reply

    def check_setup(self) -> None:
        if self.login.setup:
            self.run(".", ["true"])

    def check_login(self) -> LoginCheck:
        self.run(".", ["true"])
        return LoginCheck(f"ssh reaches {self.name}")

    @contextmanager
    def temporary_store(self, store: str) -> Iterator[None]:
        try:
            yield
        finally:
            self.discard(store)

    def _with_setup(self, command: Sequence[str]) -> Sequence[str]:
        if not (self._programs or self.login.setup):
            return command
        shared = resources.files("packjob.agent") / "scripts/setup.sh"
        script = shared.read_text() + Path(__file__).with_name("set_up.sh").read_text()
        lines = entry.setup_script(self.login.setup)
        return process.script(script, " ".join(self._programs), lines, *command)


def _socket_folder() -> Path:
    """Return a private folder with a short path, since a socket's is limited to 104 bytes."""
    folder = Path(f"/tmp/packjob-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PackjobError(f"{folder} is not private to you. Remove it, or set ssh's ControlPath.")
    return folder
