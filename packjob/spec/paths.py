"""Parse and check the paths that a job names: its mounts, inputs and checkpoints."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from packjob.spec import hub_paths

RUN_PREFIX, STEP_PREFIX = "run:", "step:"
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
    return _output_of(RUN_PREFIX, path)


def step_input(path: str) -> tuple[str, str] | None:
    """Return the step and the path among its outputs for a `step:` input, and else None."""
    return _output_of(STEP_PREFIX, path)


def _output_of(prefix: str, path: str) -> tuple[str, str] | None:
    name, _, inner = path.removeprefix(prefix).partition("/")
    return (name, inner or ".") if path.startswith(prefix) and not is_url(path) else None


def place(path: str) -> str:
    """Return an input's path in the working folder."""
    if output := run_input(path) or step_input(path):
        return output[1]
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
    if output := run_input(text) or step_input(text):
        kind, inner = text.partition(":")[0], posixpath.normpath(output[1])
        if not (output[0] and is_inside(inner)) or (kind == "step" and not inner.isprintable()):
            raise ValueError(
                f'"{text}" names no output of a {kind}. Write {kind}:{kind.upper()}/PATH.'
            )
        return f"{kind}:{output[0].strip()}/{inner}"
    path = posixpath.normpath(text)
    if posixpath.basename(path) in ("", ".", ".."):
        raise ValueError(f'"{text}" names no file or folder. Write one like datasets/.')
    return path


def code_pattern(text: str) -> str:
    """Check an entry of a step's `code`, and return it normalised."""
    sign, body = ("!", text[1:]) if text.startswith("!") else ("", text)
    if not body or not is_inside(path := posixpath.normpath(body)):
        raise ValueError(
            f'"{text}" is not in the project. Write a path like train.py or lib/, and list data '
            "from elsewhere under `inputs:`."
        )
    return sign + path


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
