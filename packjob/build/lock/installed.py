"""Find the Python packages that an environment has before any wheel is added."""

import re
from collections.abc import Iterable

from packaging.version import InvalidVersion, Version

from packjob.build.lock.files.requirements import normalised

_RECORD = re.compile(r"([\w.]+?)-(\d[^-/]*)(?:-py[^/]*)?\.(?:dist|egg)-info(?:/|$)")


def versions(paths: Iterable[str], site: str) -> dict[str, str]:
    """Return the version of each package that is installed in the folder `site`, by name."""
    found = {}
    for path in paths:
        if path.startswith(f"{site}/") and (record := _RECORD.match(path, len(site) + 1)):
            try:
                found[normalised(record[1])] = str(Version(record[2]))
            except InvalidVersion:
                continue
    return found
