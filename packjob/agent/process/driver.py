"""Make sure that a job finds NVIDIA's libraries, whatever its own variables say."""

from __future__ import annotations

import os
from pathlib import Path

_LIBRARY = "libcuda.so.1"
# Where NVIDIA's container runtime puts the driver.
_SYSTEM_FOLDERS = ("/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64")
_PATTERNS = ("libcuda*", "libnv*", "lib*_nvidia.so*")


def search_path(env: dict[str, str], temporary: Path) -> dict[str, str]:
    """Return LD_LIBRARY_PATH with the driver's folder last, or nothing if it is fine as it is."""
    given = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    own = [folder for folder in env.get("LD_LIBRARY_PATH", "").split(":") if folder]
    drivers = [folder for folder in given if folder and Path(folder, _LIBRARY).exists()]
    if not drivers and Path("/nix/store").exists():
        drivers = linked(_SYSTEM_FOLDERS, temporary / "packjob-driver")
    missing = [folder for folder in drivers if folder not in own]
    return {"LD_LIBRARY_PATH": ":".join([*own, *missing])} if missing else {}


def linked(system_folders: tuple[str, ...], target: Path) -> list[str]:
    """Link the driver into a folder of its own, and return that folder if there is a driver.

    Nix's loader ignores the system's cache, and must not see the system's other libraries.
    """
    for folder in (Path(each) for each in system_folders if Path(each, _LIBRARY).exists()):
        target.mkdir(exist_ok=True)
        for library in {path for pattern in _PATTERNS for path in folder.glob(pattern)}:
            if not os.path.lexists(target / library.name):
                (target / library.name).symlink_to(library)
        return [str(target)]
    return []
