"""The requirements of a dependency file, in the form that uv and the conda solver take."""

import re
from dataclasses import dataclass, field
from typing import Any

from packjob.errors import redacted


@dataclass(frozen=True)
class Line:
    file: str
    text: str

    @property
    def name(self) -> str | None:
        """Return the package's name, normalized as on PyPI."""
        found = re.match(r"(?:\S+::)?(\w[\w.-]*)\s*(?:$|[\[(<>=!~;@]|(?<=\s)\S)", self.text)
        return normalised(found[1]) if found else None

    @property
    def has_version(self) -> bool:
        return bool(re.search(r"[<>=@]", self.text.partition(";")[0]))

    @property
    def is_exact(self) -> bool:
        return bool(self.name and re.match(r"[^;]*==[^*;]*(;|$)", self.text))

    def __str__(self) -> str:
        return f"{self.file}: {redacted(self.text.partition(' --hash')[0])}"


@dataclass
class Requirements:
    python: Line | None = None  # a version, or a range such as >=3.10
    pip: list[Line] = field(default_factory=list)  # requirements and options, as uv reads them
    constraints: list[Line] = field(default_factory=list)
    added: list[Line] = field(default_factory=list)  # by packjob, for the job's imports
    hinted: list[Line] = field(default_factory=list)  # seen in a setup.py, without running it
    pyproject: str | None = None  # a file that uv must read itself, because it has [tool.uv]
    extras: list[str] = field(default_factory=list)
    package: str | None = None  # a folder to install as a package, if it turns out to be one
    editable: set[str] = field(default_factory=set)  # for formats that have no `-e` line
    solved: list[dict[str, Any]] | None = None  # another tool's lock, as pylock.toml's packages
    complete: str | None = None  # a lock whose pins, as constraints, should cover every package
    conda: list[Line] = field(default_factory=list)
    channels: list[str] = field(default_factory=list)
    is_export: bool = False  # the conda pins list one machine's packages, and may need repair
    variables: dict[str, str] = field(default_factory=dict)
    repairs: list[str] = field(default_factory=list)

    def mentioned_lines(self, report: str) -> str:
        """Return the lines whose packages a resolver's report mentions, with their files."""
        words = {normalised(word.rstrip(".")) for word in re.findall(r"[\w.-]+", report)}
        lines = self.conda + self.pip + self.constraints + self.added
        named = (line for line in lines if line.name in words)
        return "".join(f"\n  {line}" for line in dict.fromkeys(named))


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
