"""Parse and format sizes, durations and counts. Each ValueError says how to correct the text."""

import math
import re
from fractions import Fraction

_NUMBER = r"(\d{1,12}(?:\.\d{1,12})?|\.\d{1,12})"
_MIB = {"k": Fraction(1, 1024), "m": Fraction(1), "g": Fraction(1024), "t": Fraction(1024**2)}
_SECONDS = {
    name: seconds
    for names, seconds in (
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
    )
    for name in names.split()
}
_LONGEST_S = 3650 * 86400


def mebibytes(text: str) -> int:
    """Parse a size, rounding up. As in schedulers, 16G, 16GB and 16GiB are all 16 * 1024 MiB."""
    if re.fullmatch(_NUMBER, text):
        raise ValueError(f'"{text}" has no unit. Write {text}G or {text}M.')
    match = re.fullmatch(_NUMBER + r"\s*([kmgt])i?b?", text.lower())
    if not match or not Fraction(match[1]):
        raise ValueError(f'"{text}" is not a size. Write one like 512M, 16G or 1.5T.')
    return math.ceil(Fraction(match[1]) * _MIB[match[2]])


def seconds(text: str) -> int:
    """Parse a duration such as 90m, 1h30m, 2 days, 01:30:00 or 2-12:00:00."""
    if re.fullmatch(_NUMBER, text):
        raise ValueError(f'"{text}" has no unit. Write {text}h or {text}m.')
    if short := re.fullmatch(r"(\d+):(\d+)", text):
        a, b = short.groups()
        raise ValueError(f'"{text}" could be hours or minutes. Write {a}h{b}m or {a}m{b}s.')
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)", text):
        return seconds("{}d{}h{}m{}s".format(*clock.groups("0")))
    term = _NUMBER + r"\s*([a-z]+)\s*"
    terms = re.findall(term, text.lower()) if re.fullmatch(f"(?:{term})+", text.lower()) else []
    if terms and all(unit in _SECONDS for _, unit in terms):
        total = math.ceil(sum(Fraction(number) * _SECONDS[unit] for number, unit in terms))
        if 0 < total <= _LONGEST_S:
            return total
    raise ValueError(f'"{text}" is not a time limit. Write one like 45m, 1h30m, 2d or 01:30:00.')


def whole(text: str, least: int, most: int | None = None) -> int:
    if not re.fullmatch(r"[+-]?\d{1,9}", text):
        raise ValueError(f'"{text}" is not a whole number. Write one like 1 or 4.')
    if int(text) < least:
        raise ValueError(f"{text} is too low. Write {least} or more.")
    if most and int(text) > most:
        raise ValueError(f"{text} is too high. Write {most} or less.")
    return int(text)


def capability(text: str) -> str:
    """Parse an NVIDIA compute capability, and return it as MAJOR.MINOR."""
    match = re.fullmatch(r"(1?[0-9])(?:\.([0-9]))?", text)
    if not match:
        raise ValueError(f'"{text}" is not a compute capability. Write one like 7.5 or 8.0.')
    return f"{match[1]}.{match[2] or 0}"


def size_text(mib: float) -> str:
    """Format a size so that `mebibytes` can parse it."""
    return f"{mib / 1024:.0f}G" if mib % 1024 == 0 else f"{mib:.0f}M"


def time_text(span: float) -> str:
    """Format a duration so that `seconds` can parse it."""
    counts = (span // 86400, span // 3600 % 24, span // 60 % 60, span % 60)
    return "".join(f"{n:.0f}{unit}" for n, unit in zip(counts, "dhms", strict=True) if n)


def slurm_seconds(text: str) -> int:
    """Parse a Slurm time, rounded up to a minute. 0 means no limit."""
    if text.lower() in ("infinite", "unlimited", "-1"):
        return 0
    if not re.fullmatch(r"(\d{1,4}-)?\d{1,7}(:\d{1,7}){0,2}", text):
        raise ValueError(f'"{text}" is not a time. Write one like 90, 12:00:00 or 2-00:00:00.')
    days, _, clock = text.rpartition("-")
    fields = list(map(int, clock.split(":")))
    units = (3600, 60, 1) if days or len(fields) == 3 else (60, 1)
    total = int(days or 0) * 86400 + sum(n * unit for n, unit in zip(fields, units, strict=False))
    return math.ceil(total / 60) * 60
