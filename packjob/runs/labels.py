"""A run's label and tags. They have their own file, so a search need not read each run.json."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from packjob import records
from packjob.errors import InputError
from packjob.runs.layout import RunLayout

VERSION = 1


@dataclass(frozen=True)
class Labels:
    label: str | None = None
    tags: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, label: str | None, tags: Sequence[str]) -> Self:
        given = [("tag", tag) for tag in tags] + ([("label", label)] if label is not None else [])
        for kind, text in given:
            if not re.fullmatch(r"\w[\w.+=,-]{0,99}", text):
                raise InputError(
                    f'the {kind} "{text}" is not valid. Use up to 100 letters, digits and _.+=,- '
                    "and start with a letter or a digit."
                )
        if label == "latest" or re.match(r"\d{8}-\d{6}", label or ""):
            raise InputError(f'the label "{label}" already stands for a run. Choose another.')
        return cls(label, list(dict.fromkeys(tags)))

    @classmethod
    def read(cls, run: Path) -> Self:
        if not (path := run / RunLayout.LABELS).exists():
            return cls()
        return records.read(path, cls, VERSION, f"Remove that file from {run}.")

    def write(self, run: Path) -> None:
        if self.label or self.tags:
            records.write(run / RunLayout.LABELS, self, VERSION)
