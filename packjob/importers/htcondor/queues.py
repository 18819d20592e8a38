"""Expand one queue statement into jobs."""

import glob
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from packjob import text
from packjob.importers import arithmetic
from packjob.importers.htcondor.macros import Macros
from packjob.importers.htcondor.statements import Queue, find_file
from packjob.importers.job import Line, Notes, check_count

_HEAD = re.compile(
    r"(?i)(?P<front>.*?)(?:(?<![\w.])(?P<kind>in|from|matching)(?![\w.])\s*"
    r"(?P<only>(?:files|dirs|any)\s+)?(?P<slice>\[[-\d\s:]+\](?=[\s(]))?\s*(?P<items>.*))?"
)
_NAMES = re.compile(r"(?:(?<![\w.])[A-Za-z_][\w.]*+[\s,]*+){1,100}+$")


def points(queue: Queue, macros: Macros, earlier: int, notes: Notes) -> Iterator[dict[str, str]]:
    """Yield each job's variables. `earlier` is the number of jobs that the file has made so far."""
    line = queue.line
    head = _HEAD.fullmatch(macros.expand(queue.head, line).replace("\n", " "))
    assert head  # every part of it is optional
    kind = (head["kind"] or "").lower()
    named = _NAMES.search(head["front"]) if kind else None
    default_names = ["item"] if kind else []
    names = re.findall(r"[\w.]+", named[0].lower()) if named else default_names
    count = arithmetic.evaluate(head["front"][: named.start() if named else None].strip() or "1")
    if count is None or count < 0:
        raise line.error(
            f'"{line.text}" has no count. Write it like `queue 3` or `queue x in a b`.'
        )
    rows = _items(kind, head, queue) if kind else [""]
    if kind and "" in rows:
        notes.add(line, "A blank row repeats the job before it, as it does for HTCondor.")
    filled: Iterator[str] = itertools.accumulate(rows, lambda before, row: row or before)
    items = list(enumerate(filled))[_slice(head["slice"] or "[:]", line)]
    check_count(earlier + len(items) * int(count), line)
    for index, item in items:
        columns = re.split(r"[,\s]\s*", item, maxsplit=len(names) - 1) if names[1:] else [item]
        values = dict(zip(names, columns + [""] * len(names), strict=False))
        for step in range(int(count)):
            yield {"step": str(step), "itemindex": str(index)} | values


def _items(kind: str, head: re.Match[str], queue: Queue) -> list[str]:
    rest = head["items"].strip()
    if kind == "from" and not rest.startswith("("):
        return _from_file(rest, queue.line)
    if rest.startswith("("):
        if not queue.rows and not rest.endswith(")") and rest != "(":
            raise queue.line.error("something follows its closing bracket. Remove that.")
        rest = rest[1:] if queue.rows else rest[1:].removesuffix(")")
    rows = [row for row in (*filter(None, [rest.strip()]), *queue.rows) if not row.startswith("#")]
    if kind == "from":
        return rows
    words = re.findall(r"[^\s,]+", " ".join(rows))
    return words if kind == "in" else _matching(words, (head["only"] or "").strip().lower())


def _from_file(name: str, line: Line) -> list[str]:
    if name.endswith("|"):
        raise line.error(
            "its jobs come from a command, and packjob runs nothing that it imports. "
            "Save that command's output as items.txt, and write `from items.txt`."
        )
    if not (path := find_file(name, line)):
        raise line.error(f'there is no file "{name}" with its jobs. Import where you would submit.')
    *rows, last = (row.strip() for row in text.lines(text.read(path)))
    return [*rows, last] if last else rows


def _matching(patterns: list[str], only: str) -> list[str]:
    found = (name for pattern in patterns for name in sorted(glob.glob(pattern)))  # noqa: PTH207
    names = dict.fromkeys(f"{name.rstrip('/')}/" if Path(name).is_dir() else name for name in found)
    return [name for name in names if only != ("files" if name.endswith("/") else "dirs")]


def _slice(written: str, line: Line) -> slice:
    parts = written[1:-1].split(":") if ":" in written else [written[1:-1], ""]
    try:
        bounds = slice(*(int(part) if part.strip() else None for part in parts))
        bounds.indices(0)
    except (TypeError, ValueError):
        raise line.error(f"{written} is not a slice. Write it as [START:END:STEP].") from None
    return bounds
