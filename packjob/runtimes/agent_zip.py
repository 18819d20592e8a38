"""Package the agent as a zip file that Python can run."""

import io
import zipfile
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable


def agent_archive() -> bytes:
    """Return the agent's modules as a zip application. The same source gives the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        start = resources.files("packjob.runtimes") / "agent_start.py"
        archive.writestr(zipfile.ZipInfo("__main__.py"), start.read_bytes())
        for name, module in _modules(resources.files("packjob.agent"), "agent"):
            archive.writestr(zipfile.ZipInfo(name), module.read_bytes())
    return buffer.getvalue()


def _modules(package: Traversable, prefix: str) -> Iterator[tuple[str, Traversable]]:
    for entry in sorted(package.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _modules(entry, f"{prefix}/{entry.name}")
        elif entry.name.endswith(".py"):
            yield f"{prefix}/{entry.name}", entry
