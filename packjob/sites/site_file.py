"""Render settings as the text of a site file."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, groupby
from operator import not_

import yaml

from packjob.backends.cluster_info import Setting
from packjob.text import without_controls

WIDTH = 100

_HEADING = "Written by `packjob site add`, and yours to edit. It found:"


def render(facts: Sequence[str], settings: Iterable[Setting], notes: Sequence[str] = ()) -> str:
    """`notes` are a heading and the lines below it."""
    text = []
    for heading, *lines in filter(None, [[_HEADING, *facts], notes]):
        text += [*_comment(heading), *(row for line in lines for row in _comment(f"  {line}")), ""]
    ordered = sorted(settings, key=lambda each: (_table(each), each.is_suggestion))
    for table, members in groupby(ordered, _table):
        lines = [line for setting in members for line in _lines(setting)]
        inner = (line and f"  {line}" for line in dropwhile(not_, lines))
        text += ["", f"{table}:", *inner] if table else lines
    return "\n".join([*text, ""])


def _table(setting: Setting) -> str:
    return setting.key.partition(".")[0] if "." in setting.key else ""


def _lines(setting: Setting) -> Iterator[str]:
    if setting.reason:
        yield from ("", *_comment(setting.reason))
    entry = {setting.key.split(".", 1)[-1]: setting.value}
    style = None if isinstance(setting.value, list | dict) else False
    dumped = yaml.safe_dump(entry, default_flow_style=style, sort_keys=False, width=math.inf)
    yield from (f"# {line}" if setting.is_suggestion else line for line in dumped.splitlines())


def _comment(text: str) -> list[str]:
    """Wrap text as a comment. It may quote the cluster, so control characters are replaced."""
    hanging = "#     " if text.startswith(" ") else "# "
    return textwrap.wrap(
        without_controls(text),
        WIDTH,
        initial_indent="# ",
        subsequent_indent=hanging,
        break_on_hyphens=False,
        break_long_words=False,
    )
