"""Parse and check the paths that a job names: its mounts, inputs and checkpoints."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from packjob.spec import hub_paths

RUN_PREFIX = "run:"
# HOME, a variable, or the folders among the outputs for what was written elsewhere.
_ELSEWHERE = re.compile(r"[~$]|_+(home|parent)(/|$)")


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
            raise ValueError(
                f"a mount at {target} would hide the job's files. Give another TARGET."
            )
        return cls(source, target, mode == "rw")

    def __str__(self) -> str:
        target = "" if self.target == self.source else f":{self.target}"
        return f"{self.source}{target}{'' if self.writable else ':ro'}"


def is_inside(path: str) -> bool:
    """Return whether a normalised path stays within the folder that it starts from."""
    return not path.startswith("/") and path.split("/")[0] != ".."


def is_url(path: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]+://", path) is not None


def is_pinned(path: str) -> bool:
    """Return whether packjob pins and downloads an input. Other URLs are left to HTCondor."""
    return path.startswith((hub_paths.PREFIX, "https://", "http://"))


def run_input(path: str) -> tuple[str, str] | None:
    """Return the run and the path among its outputs for a `run:` input, and else None."""
    run, _, inner = path.removeprefix(RUN_PREFIX).partition("/")
    return (run, inner or ".") if path.startswith(RUN_PREFIX) and not is_url(path) else None


def place(path: str) -> str:
    """Return an input's path in the working folder."""
    if from_run := run_input(path):
        return from_run[1]
    if on_hub := hub_paths.of(path):
        return on_hub.place
    if is_url(path):
        return posixpath.basename(path.rstrip("/"))
    return path if is_inside(path) and path[0] != "~" else posixpath.basename(path)


def is_in_project(path: str) -> bool:
    """Return whether an input is a path within the project."""
    return place(path) == path


def is_checkpoint(path: str, checkpoint: Sequence[str]) -> bool:
    """Return whether an input holds a checkpoint to start from, or a part of one."""
    own = PurePosixPath(place(path))
    return any(own.is_relative_to(name) or name.startswith(f"{own}/") for name in checkpoint)


def input_path(text: str) -> str:
    """Check an entry of `inputs`, and return it normalised."""
    if on_hub := hub_paths.of(text):
        return str(on_hub)
    if re.match(r"(?i)hf:|https?://(huggingface|hf)\.co/(?!.*/resolve/)", text):
        raise ValueError(f'"{text}" is not a file. For a model on the Hub, write hf://ORG/NAME.')
    if is_url(text):
        if re.search(r"[\s,?#]|//[^/]*@", text) or not re.match(r"[^/]*//[^/]*/+[^/.]", text):
            raise ValueError(
                "this URL cannot go into a lock or a job's ad, which is public. Write a file's URL "
                "with no login (put that in ~/.netrc), query, comma or space (write %20), or "
                "download it in the job using `secrets:`."
            )
        if is_pinned(text) and text.endswith("/"):
            raise ValueError(f'"{text}" is a folder. List the address of each file.')
        return text
    if from_run := run_input(text):
        if not from_run[0] or not is_inside(inner := posixpath.normpath(from_run[1])):
            raise ValueError(f'"{text}" names no output of a run. Write run:RUN/PATH.')
        return f"{RUN_PREFIX}{from_run[0]}/{inner}"
    path = posixpath.normpath(text)
    if posixpath.basename(path) in ("", ".", ".."):
        raise ValueError(f'"{text}" names no file or folder. Write one like datasets/.')
    return path


def checkpoint_path(text: str) -> str:
    """Check an entry of `checkpoint`, and return it normalised."""
    if not is_inside(path := posixpath.normpath(text)) or _ELSEWHERE.match(path):
        raise ValueError(
            f'"{text}" is outside the job\'s working folder, so it would not be restored. Have the '
            "job save to a relative path such as ckpt/ and name that, or have it write to a mount."
        )
    if path == "." or re.search(r"[*?[]", path):
        raise ValueError(
            f'"{text}" is not one file or folder. Have the job save into a folder, like ckpt/, '
            "and name that."
        )
    return path
