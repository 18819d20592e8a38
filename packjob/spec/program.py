"""Find the Python script, module or shell script that a command starts."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

_PYTHON = re.compile(r"(.*/)?(python[\d.]*|torchrun|accelerate|deepspeed)")
_SHELL = re.compile(r"(.*/)?(ba)?sh")
_MODULE = re.compile(r"[\w.]+")
# Modules that start the script which follows them.
_LAUNCHER = re.compile(r"(torch\.distributed|accelerate|deepspeed|cProfile|pdb|mpi4py)\b")


@dataclass(frozen=True)
class Program:
    name: str
    is_module: bool = False
    folder: str = "."  # to which the command changes first

    @classmethod
    def of(cls, command: Sequence[str]) -> Self | None:
        words = [word.strip("\"'(;") for word in command]
        has_python, folder = False, "."
        for before, word in zip(["", *words], words, strict=False):
            if has_python and before == "-c":
                return None
            folder = after_cd(folder, before, word)
            if has_python and before == "-m" and _MODULE.fullmatch(word):
                if not _LAUNCHER.match(word):
                    return cls(word, is_module=True, folder=folder)
            elif _is_script(word, before, has_python):
                return cls(word, folder=folder)
            has_python = has_python or bool(_PYTHON.fullmatch(word))
        return None


def after_cd(folder: str, verb: str, argument: str) -> str:
    """Return the working folder after a command. One that is not plainly in the project is "."."""
    if verb not in ("cd", "pushd"):
        return folder
    changed = posixpath.normpath(posixpath.join(folder, argument))
    return "." if re.search(r"^(/|\.\.)|[$`~]", changed) else changed


def _is_script(word: str, before: str, has_python: bool) -> bool:
    if word.endswith(".py"):
        return has_python or not before
    return word.endswith(".sh") and (not before or bool(_SHELL.fullmatch(before)))
