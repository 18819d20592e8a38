"""Find which of the caller's installed packages provides a module, without importing anything."""

import importlib.metadata
from collections.abc import Sequence
from dataclasses import dataclass

from packjob.build.lock.files.requirements import normalised


@dataclass(frozen=True)
class Installed:
    name: str
    version: str  # without a local part such as +cpu, which does not change what is pickled
    is_from_index: bool


class Packages:
    def __init__(self, path: Sequence[str]) -> None:
        found = importlib.metadata.distributions(path=list(path))
        self._listings = [(_listing(each), each) for each in found]

    def of(self, module: str) -> Installed | None:
        """The longest name decides, since several packages may share a namespace."""
        parts = module.split(".")
        for stem in ("/".join(parts[:n]) for n in range(len(parts), 0, -1)):
            for listing, package in self._listings:
                if f"\n{stem}/__init__.py" in listing or f"\n{stem}." in listing:
                    return _described(package)
        return None


def _listing(package: importlib.metadata.Distribution) -> str:
    """Return its files, a line for each. An egg names only its top-level modules."""
    if record := package.read_text("RECORD"):
        return f"\n{record}"
    return "".join(f"\n{name}." for name in (package.read_text("top_level.txt") or "").split())


def _described(package: importlib.metadata.Distribution) -> Installed:
    # conda's builds leave the path of their own build folder in direct_url.json.
    is_condas = (package.read_text("INSTALLER") or "").strip() == "conda"
    is_from_index = is_condas or package.read_text("direct_url.json") is None
    return Installed(normalised(package.name), package.version.partition("+")[0], is_from_index)
