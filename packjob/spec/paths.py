"""The paths that a job names: its mounts, inputs and outputs."""

import posixpath
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Mount:
    source: str
    target: str
    writable: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = text.split(":")
        mode = parts.pop() if len(parts) > 1 and parts[-1] in ("ro", "rw") else "rw"
        if len(parts) > 2 or not all(part.startswith("/") for part in parts):
            raise ValueError(
                f'"{text}" is not a mount. Write SOURCE[:TARGET][:ro] with absolute paths, '
                "like /scratch/imagenet:/data:ro."
            )
        source, target = ("/" + posixpath.normpath(p).lstrip("/") for p in (parts[0], parts[-1]))
        if target in ("/", "/etc", "/opt", "/opt/env", "/packjob", "/tmp", "/usr"):
            raise ValueError(f"a mount at {target} would hide the job's own. Give another TARGET.")
        return cls(source, target, mode == "rw")

    @property
    def in_full(self) -> str:
        return f"{self.source}:{self.target}:{'rw' if self.writable else 'ro'}"

    def __str__(self) -> str:
        target = "" if self.target == self.source else f":{self.target}"
        return f"{self.source}{target}{'' if self.writable else ':ro'}"


def is_inside(path: str) -> bool:
    """Whether a normalised path stays within the folder that it starts from."""
    return not path.startswith("/") and path.split("/")[0] != ".."


def input_path(text: str) -> str:
    path = posixpath.normpath(text)
    if posixpath.basename(path) in ("", ".", ".."):
        raise ValueError(f'"{text}" names no file or folder. Write one like datasets/.')
    return path


def output_path(text: str) -> str:
    path = posixpath.normpath(text)
    if not is_inside(path):
        raise ValueError(
            f'"{text}" is outside the job\'s working folder. Write a relative path, '
            "or have the job write to a mount."
        )
    return path
