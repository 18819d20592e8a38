"""Ads as `condor_q -long` prints them, turned into what `condor_q -json` would have."""

import json
import re

from packjob.importers import remarks
from packjob.importers.htcondor import quoting
from packjob.importers.job import Line, Notes

# A submit file may set `Cmd` too, but not in quotes, and it has no cluster yet.
SIGN = re.compile(r'(?ms)\A(?=.*^[ \t]*ClusterId = \d+[ \t]*$)(?=.*^[ \t]*Cmd = ")')

_ATTRIBUTE = re.compile(r"([A-Za-z_]\w*) = (.+)")
_CONSTANT = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?|true|false", re.ASCII)


def ads(file: str, source: str, notes: Notes) -> list[dict[str, object]]:
    """A paste may lose or add blank lines, but an ad's attributes are sorted and stand once."""
    found: list[dict[str, object]] = [{}]
    is_parted = False
    for number, text in enumerate(map(str.strip, source.split("\n")), 1):
        if attribute := _ATTRIBUTE.fullmatch(text):
            name = attribute[1]
            starts_over = is_parted and name.lower() < next(reversed(found[-1]), "").lower()
            if name in found[-1] or starts_over:
                found.append({})
            found[-1][name] = _value(attribute[2])
        elif text:
            notes.add(Line(file, number, text), remarks.STRAY)
        is_parted = not attribute
    return found


def _value(text: str) -> object:
    if _CONSTANT.fullmatch(text):
        return json.loads(text)
    if text == "undefined":
        return None
    string = quoting.string(text)
    return f"/Expr({text})/" if string is None else string
