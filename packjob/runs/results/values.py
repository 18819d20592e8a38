"""What counts as a number, and how a job's text is shown."""

import math
import re

_NUMBER = re.compile(r"[+-]?(?:(\d{1,18})|(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?)", re.ASCII)
_NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)", re.I | re.ASCII)


def number(text: str) -> float | None:
    """None unless it is a finite decimal. A whole number stays whole."""
    if not (found := _NUMBER.fullmatch(text.strip())):
        return None
    value = int(found[0]) if found[1] else float(found[0])
    return value if math.isfinite(value) else None


def figure(text: str) -> float | None:
    """A metric's value is a number, or nan, inf or -inf."""
    return float(text) if _NOT_FINITE.fullmatch(text.strip()) else number(text)


def has_diverged(value: object) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


def rank(value: str | float) -> tuple[bool, float, str]:
    """Orders numbers by size, and after them text, with n2 before n10."""
    if not isinstance(value, str):
        return False, value, ""
    if (size := number(value)) is not None:
        return False, size, ""
    return True, 0, re.sub(r"\d+", lambda digits: digits[0].zfill(20), value)


def harmless(text: str) -> str:
    """With an escape for each character that a terminal would act on, or not show."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def brief(text: str, most: int = 40) -> str:
    """Harmless, and without its middle if it is long: paths and names differ at either end."""
    half = most // 2
    return harmless(text if len(text) <= most else f"{text[:half]}…{text[1 - half :]}")
