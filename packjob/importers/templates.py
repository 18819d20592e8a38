"""Build packjob.yaml templates that expand to each job's value."""

import re
from collections.abc import Mapping, Sequence

Column = Sequence[str]  # a value for each job

_SYMBOLS = re.compile(r"[${]+")


def escaped(text: str, is_before_placeholder: bool = False) -> str:
    """Return a template for the literal text. A $ or { next to braces must be escaped."""

    def kept(run: re.Match[str]) -> str:
        is_special = "{{" in run[0] or (is_before_placeholder and run.end() == len(text))
        return f"{{{{'{run[0]}'}}}}" if is_special else run[0]

    return _SYMBOLS.sub(kept, text)


def placeholder(name: str) -> str:
    return f"{{{{{name}}}}}"


def find(texts: Column, columns: Mapping[str, Column]) -> tuple[str, list[str]] | None:
    """Return a template that makes the texts from the columns, and the names it uses, or None.

    All texts are scanned together, so the template is correct for every job.
    """
    template, literal, names = "", "", []
    rests = list(texts)
    while any(rests):
        name = next((n for n, c in columns.items() if all(map(str.startswith, rests, c))), None)
        if name:
            template += escaped(literal, is_before_placeholder=True) + placeholder(name)
            rests, literal = list(map(str.removeprefix, rests, columns[name])), ""
            names.append(name)
        elif len({rest[:1] for rest in rests}) == 1:
            literal += rests[0][0]
            rests = [rest[1:] for rest in rests]
        else:
            return None
    return template + escaped(literal), names
