"""Measure how well a version of Python suits a project's requirements, from the index alone."""

import re
from collections.abc import Sequence
from dataclasses import replace

from packjob.build.lock.files.requirements import Line, normalised
from packjob.build.lock.pypi import artifacts, solver
from packjob.build.lock.pypi.uv import Uv, UvError

_UNAVAILABLE = 3  # a package that cannot be had counts as this many source builds
_REPLACEABLE = 1.5  # the same in an old project, where such a line is taken from an earlier commit
_CAPPED = re.compile(r"[^;]*(==|<|~=)")


def lacking(uv: Uv, wanted: Sequence[Line], python: str, limit: float) -> float:
    """Count the packages that have no wheel for this Python, up to `limit`.

    `wanted` are requirements besides the dependency file's.
    """
    uv = replace(uv, target=replace(uv.target, python=python))
    requested = uv.requested
    if requested.solved is not None:
        return sum(not artifacts.wheels(entry, uv.target) for entry in solver.applicable(uv))
    listed = [*requested.pip, *requested.hinted, *requested.added, *wanted]
    listed += requested.constraints if requested.complete else []
    # Without a day, a package with no cap has a version for every Python that is in use.
    lines = [
        line
        for line in listed
        if line.name and "@" not in line.text and (uv.cutoff.day or _CAPPED.match(line.text))
    ]
    count, weight = 0.0, _REPLACEABLE if uv.cutoff.day else _UNAVAILABLE
    while lines and count < limit:
        try:
            entries = uv.solve([line.text for line in lines], "--no-deps")
        except UvError as error:
            words = re.findall(r"[\w.-]+", str(error).partition("\nhint:")[0])
            named = {normalised(word.rstrip(".")) for word in words}
            if (others := [line for line in lines if line.name not in named]) == lines:
                return limit
            lines, count = others, count + weight
        else:
            capped = {line.name for line in lines if _CAPPED.match(line.text)}
            sources = (e for e in entries if not artifacts.wheels(e, uv.target))
            return count + sum(entry["name"] in capped for entry in sources)
    return count
