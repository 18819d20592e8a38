"""Failures that the user can act on. A message names the thing, the cause and the remedy."""

import difflib
import errno
import os
import re
from collections.abc import Iterable


class PackjobError(Exception):
    """Something could not be done."""

    exit_code = 1


class InputError(PackjobError):
    """A file, flag or setting is wrong."""

    exit_code = 2


class NewerFormatError(InputError):
    def __init__(self, name: str, found: int, known: int) -> None:
        super().__init__(
            f"{name}: format {found} is from a newer packjob, and this one reads up to {known}. "
            "Upgrade packjob."
        )


def suggestion(word: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or else all of them."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(word.lower(), names, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(names)}."


def check_disk_full(report: str) -> None:
    """A full disk is no fault of the program that reported it, whose own remedy would mislead."""
    for code in (errno.ENOSPC, errno.EDQUOT):
        if os.strerror(code) in report:
            raise OSError(code, os.strerror(code))


def redacted(text: str) -> str:
    """The text without the logins, and conda's tokens, that its URLs hold."""
    return re.sub(r"(?<=://)[^/\s]*@|/t/[^/\s]+(?=/)", "", text)
