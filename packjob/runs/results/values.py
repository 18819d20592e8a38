"""Sort values, and make a job's text safe to print."""

import math
import re

from packjob.agent.metrics.numerals import parse_number


def is_not_finite(value: object) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


def sort_key(value: str | float) -> tuple[bool, float, str]:
    """Return a key that sorts numbers by size and then text, with n2 before n10."""
    if not isinstance(value, str):
        return False, value, ""
    if (size := parse_number(value)) is not None:
        return False, size, ""
    return True, 0, re.sub(r"\d+", lambda digits: digits[0].zfill(20), value)


def printable(text: str) -> str:
    """Escape each character that a terminal would act on, or would not show."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shorten(text: str, most: int = 40) -> str:
    """Escape a text, and cut out the middle of a long one, since names differ at either end."""
    half = most // 2
    return printable(text if len(text) <= most else f"{text[:half]}…{text[1 - half :]}")
