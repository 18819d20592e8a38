"""Quote text for a submit file."""

import re
from collections.abc import Sequence

from packjob.errors import InputError

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][+-]?\d+)?", re.ASCII)


def literal(text: str) -> str:
    """Escape text so that neither condor_submit nor matchmaking expands it as a macro."""
    if re.search(r"[\r\n\0]", text) or "$(dollar)" in text.lower():
        raise InputError(f"a submit file cannot hold the text {text!r}. Change it.")
    return re.sub(r"\$\$?", lambda m: "$$(DOLLARDOLLAR)" if len(m[0]) == 2 else "$(DOLLAR)", text)


def string(text: str) -> str:
    """Return a ClassAd string. In a submit file, a backslash escapes only a quote."""
    return '"' + literal(text).replace('"', '\\"') + '"'


def value(text: str) -> str:
    """Return an attribute's value: a number or a Boolean if it looks like one, else a string."""
    if _NUMBER.fullmatch(text) or text.lower() in ("true", "false"):
        return text
    quoted = re.fullmatch(r'"([^"]*)"', text)
    return string(quoted[1] if quoted else text)


def words(*items: str, raw: Sequence[str] = ()) -> str:
    """Return the value of `arguments` or `environment`, in the double-quoted syntax."""

    def word(item: str) -> str:
        text = literal(item).replace('"', '""')
        return text if re.fullmatch(r"[\w./:,=@+-]+", text) else "'" + text.replace("'", "''") + "'"

    return f'"{" ".join([*map(word, items), *raw])}"'
