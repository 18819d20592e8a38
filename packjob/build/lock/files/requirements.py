"""What a dependency file asks for, in the terms of the two resolvers."""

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
        """The package that it is about, as PyPI normalises names."""
        found = re.match(r"(?:\S+::)?(\w[\w.-]*)\s*(?:$|[\[(<>=!~;@]|(?<=\s)\S)", self.text)
        return normalised(found[1]) if found else None

    def __str__(self) -> str:
        return f"{self.file}: {redacted(self.text.partition(' --hash')[0])}"


@dataclass
class Requirements:
    python: Line | None = None  # a version, or a range such as >=3.10
    pip: list[Line] = field(default_factory=list)  # requirements and options, as uv reads them
    constraints: list[Line] = field(default_factory=list)
    pyproject: str | None = None  # one that uv is to read itself, for the sake of [tool.uv]
    extras: list[str] = field(default_factory=list)
    package: str | None = None  # a folder to install as a package, if it turns out to be one
    editable: set[str] = field(default_factory=set)  # names, where no line of pip's can tell it
    solved: list[dict[str, Any]] | None = None  # another tool's lock, as pylock.toml's packages
    complete: str | None = None  # a lock whose pins, as constraints, should cover every package
    conda: list[Line] = field(default_factory=list)
    channels: list[str] = field(default_factory=list)
    is_export: bool = False  # the conda pins list one machine's packages, and may need repair
    variables: dict[str, str] = field(default_factory=dict)
    repairs: list[str] = field(default_factory=list)

    def blame(self, report: str) -> str:
        """The lines that a resolver's report speaks of, each under its file's name."""
        words = {normalised(word.rstrip(".")) for word in re.findall(r"[\w.-]+", report)}
        named = (line for line in self.conda + self.pip + self.constraints if line.name in words)
        return "".join(f"\n  {line}" for line in dict.fromkeys(named))


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
