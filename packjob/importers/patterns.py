"""Text for packjob.yaml that gives each job its own value."""

import re
from collections.abc import Mapping, Sequence

Column = Sequence[str]  # a value for each job

_SYMBOLS = re.compile(r"[${]+")


def escaped(text: str, is_before_hole: bool = False) -> str:
    """A template that gives the text itself. A $ or { next to the braces would change them."""

    def kept(run: re.Match[str]) -> str:
        is_live = "{{" in run[0] or (is_before_hole and run.end() == len(text))
        return f"{{{{'{run[0]}'}}}}" if is_live else run[0]

    return _SYMBOLS.sub(kept, text)


def hole(name: str) -> str:
    return f"{{{{{name}}}}}"


def find(texts: Column, columns: Mapping[str, Column]) -> tuple[str, list[str]] | None:
    """The template that makes the texts from the columns, and the names in it, if one is found.

    It reads all texts side by side, so what it finds holds for every job.
    """
    template, literal, names = "", "", []
    rests = list(texts)
    while any(rests):
        name = next((n for n, c in columns.items() if all(map(str.startswith, rests, c))), None)
        if name:
            template += escaped(literal, is_before_hole=True) + hole(name)
            rests, literal = list(map(str.removeprefix, rests, columns[name])), ""
            names.append(name)
        elif len({rest[:1] for rest in rests}) == 1:
            literal += rests[0][0]
            rests = [rest[1:] for rest in rests]
        else:
            return None
    return template + escaped(literal), names
