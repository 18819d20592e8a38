"""Parse `conda list --export` or `--explicit` output, which is often saved as requirements.txt."""

import re

from packjob.build.lock.files.requirements import Line, Requirements

EXPORTED = re.compile(r"([\w.-]+)=([^=\s]+)=([^=\s]+)")
_ADDRESS = re.compile(r".*/([^/]+)/[^/]+/([^/]+)-([^-/]+)-([^-/]+)\.(?:conda|tar\.bz2)(?:#.*)?")


def is_one(lines: list[Line]) -> bool:
    return any(line.text == "@EXPLICIT" or EXPORTED.fullmatch(line.text) for line in lines)


def take(lines: list[Line], requested: Requirements) -> list[Line]:
    """Add the conda packages to `requested`, and return the lines that are for pip."""
    requested.is_export = True
    others = []
    for line in lines:
        exported = EXPORTED.fullmatch(line.text)
        if exported and exported[3] in ("pypi_0", "dev_0"):
            others.append(Line(line.file, f"{exported[1]}=={exported[2]}"))
        elif exported:
            requested.conda.append(line)
        elif address := _ADDRESS.fullmatch(line.text):
            channel, *parts = address.groups()
            requested.conda.append(Line(line.file, "=".join(parts)))
            if channel not in requested.channels:
                requested.channels.append(channel)
        elif line.text != "@EXPLICIT":
            others.append(line)
    return others
