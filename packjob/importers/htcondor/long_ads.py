"""Convert the output of `condor_q -long` to the form of `condor_q -json`."""

import json
import re

from packjob.importers import messages
from packjob.importers.htcondor import quoting
from packjob.importers.job import Line, Notes

# A submit file may set `Cmd` too, but not in quotes, and it has no cluster yet.
SIGNATURE = re.compile(r'(?ms)\A(?=.*^[ \t]*ClusterId = \d+[ \t]*$)(?=.*^[ \t]*Cmd = ")')

_ATTRIBUTE = re.compile(r"([A-Za-z_]\w*) = (.+)")
_CONSTANT = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?|true|false", re.ASCII)


def ads(file: str, source: str, notes: Notes) -> list[dict[str, object]]:
    """Split the text into ads.

    A paste may lose or add blank lines, so this relies on each ad's attributes being sorted and
    unique.
    """
    found: list[dict[str, object]] = [{}]
    is_after_gap = False
    for number, text in enumerate(map(str.strip, source.split("\n")), 1):
        if attribute := _ATTRIBUTE.fullmatch(text):
            name = attribute[1]
            starts_over = is_after_gap and name.lower() < next(reversed(found[-1]), "").lower()
            if name in found[-1] or starts_over:
                found.append({})
            found[-1][name] = _value(attribute[2])
        elif text:
            notes.add(Line(file, number, text), messages.NOT_IN_FILE)
        is_after_gap = not attribute
    return found


def _value(text: str) -> object:
    if _CONSTANT.fullmatch(text):
        return json.loads(text)
    if text == "undefined":
        return None
    string = quoting.string(text)
    return f"/Expr({text})/" if string is None else string
