"""Text that is to stay text in a submit file."""

import re
from collections.abc import Sequence

from packjob.errors import InputError

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][+-]?\d+)?", re.ASCII)


def literal(text: str) -> str:
    """Text that neither condor_submit nor the match will take for a macro."""
    if re.search(r"[\r\n\0]", text) or "$(dollar)" in text.lower():
        raise InputError(f"a submit file has no way to hold the text {text!r}. Change it.")
    return re.sub(r"\$\$?", lambda m: "$$(DOLLARDOLLAR)" if len(m[0]) == 2 else "$(DOLLAR)", text)


def string(text: str) -> str:
    """A ClassAd string. In a submit file a backslash is plain, unless a quote follows it."""
    return '"' + literal(text).replace('"', '\\"') + '"'


def value(text: str) -> str:
    """An attribute's value: a number or a truth value if it looks like one, and else a string."""
    if _NUMBER.fullmatch(text) or text.lower() in ("true", "false"):
        return text
    quoted = re.fullmatch(r'"([^"]*)"', text)
    return string(quoted[1] if quoted else text)


def words(*items: str, raw: Sequence[str] = ()) -> str:
    """The value of `arguments` or `environment`, in the syntax that has double quotes around it."""

    def word(item: str) -> str:
        text = literal(item).replace('"', '""')
        return text if re.fullmatch(r"[\w./:,=@+-]+", text) else "'" + text.replace("'", "''") + "'"

    return f'"{" ".join([*map(word, items), *raw])}"'
