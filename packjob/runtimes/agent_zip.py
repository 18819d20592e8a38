"""Package the agent as a zip file that Python can run."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from importlib import resources
from importlib.resources.abc import Traversable

from packjob import records
from packjob.agent.protocol import AGENT
from packjob.pins import Environment
from packjob.runtimes.runtime import FILES
from packjob.store.cache import Blob, Cache

_PLACE = f"{FILES.lstrip('/')}/{AGENT}/"  # as tracebacks show it


def agent_archive() -> bytes:
    """Return the agent's modules as a zip application. The same source gives the same bytes."""
    return _zipped(_sources())


def with_bytecode(agent: Blob, locked: Environment, cache: Cache) -> Blob:
    """Add bytecode for a lock's Python, so that the agent is not compiled at each start.

    Another version ignores the bytecode. If that Python is not installed here, none is added.
    """
    from packjob.build.lock import tools

    own = locked.agent_environment or locked
    if (python := tools.installed_python(own, cache)) is None:
        return agent

    def make() -> Blob:
        from packjob.build.image.bytecode import Compiler

        compiler = Compiler(lambda: python, cache.scratch())
        sources = list(_sources())
        modules = [(_PLACE + name, text) for name, text in sources if name.startswith("agent/")]
        # In a zip file, bytecode lies beside its source.
        compiled = [
            (re.sub(r"__pycache__/(\w+)\.[^.]+", r"\1", file.path), b"".join(file.content))
            for file in compiler.compile(modules)
        ]
        return cache.add([_zipped([*sources, *((p.removeprefix(_PLACE), c) for p, c in compiled)])])

    return cache.derived("agents", records.fingerprint([agent, own.python.version]), make)


def _sources() -> Iterator[tuple[str, bytes]]:
    yield "__main__.py", (resources.files("packjob.runtimes") / "agent_start.py").read_bytes()
    yield from _modules(resources.files("packjob.agent"), "agent")


def _modules(package: Traversable, prefix: str) -> Iterator[tuple[str, bytes]]:
    for entry in sorted(package.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _modules(entry, f"{prefix}/{entry.name}")
        elif entry.name.endswith(".py"):
            yield f"{prefix}/{entry.name}", entry.read_bytes()


def _zipped(files: Iterable[tuple[str, bytes]]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files:
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()
