"""Rows of text, in columns or as a list."""

from collections.abc import Sequence
from datetime import timedelta

MAX_LINES = 50  # of one list; --json has them all


def table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))


def print_list(title: str, lines: Sequence[object]) -> None:
    if lines:
        print(title, *lines[:MAX_LINES], sep="\n  ")
    if len(lines) > MAX_LINES:
        print(f"  and {len(lines) - MAX_LINES} more, which --json lists")


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
