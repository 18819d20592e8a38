"""Rows of text in columns."""

from datetime import timedelta


def table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
