"""Run JupyterLab as a job's command, and bring it to this machine."""

import secrets
import socket
from collections import deque
from dataclasses import replace
from importlib import resources

from packjob import progress, records
from packjob.agent.attach.connection import Connection, Kind, in_background
from packjob.build.lock import environment_spec, lockfile
from packjob.build.lock.environment_spec import ADDED, EnvironmentSpec
from packjob.runs.attach import forwarding
from packjob.runs.attach.console import Console, write
from packjob.spec.project import Project
from packjob.spec.tables.environments import DEFAULT
from packjob.store.cache import Cache

NAME = "notebook"  # of the lock's environment that adds JupyterLab
PACKAGE = "jupyterlab"
REQUIREMENT = f"{PACKAGE}>=3"  # an earlier one has another server
USUAL_PORT = 8888
SHOWN_LINES = 15  # of Jupyter's log, if it does not start


def command() -> list[str]:
    return ["python", "-c", (resources.files("packjob.agent") / "attach/jupyter.py").read_text()]


def with_jupyter(
    project: Project, spec: EnvironmentSpec, platform: str, cache: Cache
) -> EnvironmentSpec:
    """Return the project's own spec if it has JupyterLab, and else one that adds it to its pins."""
    # The project's command may import packages that no dependency file lists.
    specs = environment_spec.of_project(project)
    base = lockfile.ensure(next((s for s in specs if s.name == spec.name), spec), platform, cache)
    if spec.keys.flake or any(package.name == PACKAGE for package in base.packages):
        return spec
    added = {ADDED: [REQUIREMENT], "the project's pins": [records.fingerprint(base.packages)]}
    own = replace(
        spec,
        name=NAME if spec.name == DEFAULT else f"{spec.name},{NAME}",
        statements=spec.statements | added,
        starts_from=replace(base, as_of=None),  # an old project's day has no such JupyterLab
    )
    locked = lockfile.ensure(own, platform, cache)
    versions = {package.name: package.version for package in locked.distributions}
    changes = [
        f"{package.name} {versions[package.name]} (not {package.version})"
        for package in base.distributions
        if versions.get(package.name, package.version) != package.version
    ]
    if changes:
        progress.say(f"For JupyterLab's sake, the notebook has {', '.join(changes)}.")
    return own


def join(server: socket.socket, connection: Connection, console: Console) -> None:
    """Be Jupyter's client: write its link to the console, and forward `server` until it ends.

    The token goes through the connection, so that no record or command line has it.
    """
    channel, token = connection.open(shell=True), secrets.token_hex(24)
    channel.send(Kind.DATA, f"{token}\n".encode())
    printed, log = bytearray(), deque[bytes](maxlen=SHOWN_LINES)

    def read() -> None:
        for kind, data in channel:
            if kind == Kind.DATA:
                printed.extend(data)
            else:
                log.extend(data.splitlines())

    reader = in_background(read)
    while not channel.closed.wait(forwarding.PAUSE_S):
        path = printed.decode(errors="replace").strip().rpartition("\n")[2]
        if path and not forwarding.Check.of(connection, path).channel.closed.is_set():
            with forwarding.forwarding(server, connection, path):
                host, port = server.getsockname()
                progress.say(
                    "JupyterLab is ready. To end it, save your notebooks and press Ctrl-C."
                )
                write(console.stdout, f"http://{host}:{port}/lab?token={token}\n".encode())
                channel.closed.wait()
            return
    reader.join()
    if log:
        lines = "".join(f"\n  {line.decode(errors='replace')}" for line in log)
        progress.say(f"JupyterLab ended before it was ready:{lines}")
