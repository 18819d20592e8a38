"""Have each Python of the job run the `startup` package, without changing the image.

The package goes in a user site folder of its own. PYTHONPATH would not do: scripts replace it.
"""

from __future__ import annotations

import pkgutil
import sys
from pathlib import Path

from ..protocol import METADATA, PREFIX, STATE, WORK

_BASE = f"{STATE}/python"
_MODULES = ("__init__", "cpu_counts", "hook", "imports", "lightning", "threads")
_PACKAGE = __name__.rsplit(".", 2)[0]


def install(scratch: Path) -> None:
    """Write the package for each version of Python that the image has."""
    versions = {path.name for path in Path(PREFIX).glob("lib/python3.*")}
    for version in {*versions, "python{}.{}".format(*sys.version_info)}:
        site = scratch / _BASE / "lib" / version / "site-packages"
        (site / "_packjob").mkdir(parents=True, exist_ok=True)
        for name in _MODULES:
            source = pkgutil.get_data(_PACKAGE, f"startup/{name}.py")
            (site / "_packjob" / f"{name}.py").write_bytes(source or b"")
        # From 3.15 on, Python warns of a path in this file that does not exist.
        call = f"_packjob.hook.run({str(site)!a}, {str(scratch / WORK / METADATA)!a})"
        (site / "packjob.pth").write_text(f"import _packjob.hook; {call}\n")


def enabled(env: dict[str, str], scratch: Path) -> dict[str, str]:
    """Return the image's variables, changed so that Python finds the package."""
    kept = {name: value for name, value in env.items() if name != "PYTHONNOUSERSITE"}
    return env if "PYTHONUSERBASE" in env else {**kept, "PYTHONUSERBASE": str(scratch / _BASE)}
