"""Write plain text as Markdown."""

import re
from collections.abc import Iterable

# Help texts are plain. Flags, templates and whatever Markdown would take for markup become code.
_CODE = re.compile(r"`[^`]*`|(?<![\w-])--\w[\w-]*|\S*(?:\{\{|[*<_$]|://|:\w)\S*(?<![.,;])")


def prose(text: str) -> str:
    return _CODE.sub(lambda found: f"`{found[0].strip('`')}`", " ".join(text.split()))


def table(heading: str, rows: Iterable[tuple[str, str]]) -> str:
    cells = ((f"`{name}`", prose(text)) for name, text in rows)
    lines = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells)
    return "\n".join([f"| {heading} | Description |", "|---|---|", *lines])
