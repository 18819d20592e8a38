"""Check and compile the patterns of `outputs`, which match as those of .gitignore do."""

import posixpath
import re
from collections.abc import Sequence

from pathspec import PathSpec

from packjob.agent.selection import Pattern
from packjob.spec.paths import is_inside


def output_pattern(text: str) -> str:
    """Check a pattern and drop its redundant parts. `./a` is the `a` at the top, as `/a` is."""
    sign, body = ("!", text[1:]) if text.startswith("!") else ("", text)
    path = posixpath.normpath(body.lstrip("/"))
    if not is_inside(path):
        raise ValueError(
            f'"{text}" is outside the job\'s working folder. Remove it: what the job writes '
            "beside that folder is always an output."
        )
    if path != ".":
        path = "/" * body.startswith(("/", "./")) + path + "/" * body.endswith("/")
    _compiled(sign + path)
    return sign + path


def compiled(texts: Sequence[str] | None) -> list[Pattern] | None:
    return None if texts is None else list(map(_compiled, texts))


def _compiled(text: str) -> Pattern:
    """Compile a pattern. It also matches the file of exactly its name, such as `run[1].pt`."""
    body = text.removeprefix("!")
    regexes = [f"^{re.escape(body.lstrip('/'))}$"]
    try:
        parsed = PathSpec.from_lines("gitignore", ["*" if body == "." else body]).patterns
        regexes += [each.regex.pattern for each in parsed if each.regex]
    except (ValueError, re.error):
        raise ValueError(f'"{text}" is not a pattern. Write one like *.pt or logs/.') from None
    return Pattern(text, "|".join(regexes), is_negated=body != text)
