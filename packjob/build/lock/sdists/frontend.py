"""Run by the environment's Python in a source folder: calls one hook of its build backend.

The arguments are the hook, the folder for its result, the backend, and the backend's paths.
"""

import functools
import importlib
import json
import os
import sys
from pathlib import Path
from typing import Any


class SortedScan:
    """os.scandir in the order of names. A file system's own order would reach the linker."""

    def __init__(self, path: Any = ".", _scan: Any = os.scandir) -> None:
        with _scan(path) as entries:
            self._entries = iter(sorted(entries, key=lambda entry: entry.name))

    def __iter__(self) -> "SortedScan":
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> "SortedScan":
        return self

    def close(self, *_: object) -> None:
        pass

    __exit__ = close


def main() -> None:
    hook, out, name, *paths = sys.argv[1:]
    del sys.argv[1:]
    sys.path[:1] = [str(Path(path).absolute()) for path in paths]
    listdir = os.listdir
    vars(os).update(scandir=SortedScan, listdir=lambda path=".": sorted(listdir(path)))

    module, _, attribute = name.partition(":")
    attributes = filter(None, attribute.split("."))
    backend = functools.reduce(getattr, attributes, importlib.import_module(module))
    if hook == "build_wheel":
        backend.build_wheel(out)
    else:
        Path(out, "needs.json").write_text(json.dumps(getattr(backend, hook, list)()))


if __name__ == "__main__":
    main()
