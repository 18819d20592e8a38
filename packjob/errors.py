"""Errors that the user can act on. A message names the thing, the cause and the remedy."""

import difflib
import errno
import os
import re
from collections.abc import Iterable


class PackjobError(Exception):
    """Reports that an operation failed. It is the base of all of packjob's errors."""

    exit_code = 1


class InputError(PackjobError):
    """Reports an invalid file, flag, keyword or setting."""

    exit_code = 2


class SourceBuildError(PackjobError):
    """Reports that a package failed to build from source."""

    def __init__(self, package: str, message: str) -> None:
        super().__init__(message)
        self.package = package


class NewerFormatError(InputError):
    def __init__(self, name: str, found: int, known: int) -> None:
        super().__init__(
            f"{name}: format {found} is from a newer packjob, and this one reads up to {known}. "
            "Upgrade packjob."
        )


def is_interrupt(error: BaseException | None) -> bool:
    """Tell whether Ctrl-C caused an error.

    It can stop a library between any two lines, and the clean-up then raises an error of its own.
    """
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return advice for an unknown name: the nearest known one, or else a list of all of them."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(word.lower(), names, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(names)}."


def check_disk_full(report: str) -> None:
    """Raise OSError if a program's output shows a full disk, where other advice would mislead."""
    for code in (errno.ENOSPC, errno.EDQUOT):
        if os.strerror(code) in report:
            raise OSError(code, os.strerror(code))


def redacted(text: str) -> str:
    """Remove logins and conda tokens from the URLs in the text."""
    return re.sub(r"(?<=://)[^/\s]*@|/t/[^/\s]+(?=/)", "", text)
