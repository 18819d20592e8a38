"""Expand shell words whose values depend only on known variables."""

import re
from collections.abc import Iterator, Mapping

from packjob.importers import arithmetic

MAX_LENGTH = 100_000

Scope = Mapping[str, list[str]]  # a plain variable is an array of one

_DOLLAR = (
    r"\$(?:[A-Za-z_]\w*|\{(?:[^{}]|\{[^{}]*\})*\}|\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\))"
)
_BARE = re.compile(rf"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|{_DOLLAR}|\s+|[\w./:,=@%+^-]+|.""", re.S)
_QUOTED = re.compile(rf'\\[$`"\\\n]|{_DOLLAR}|[^$`\\]+|.', re.S)
_PARAMETER = re.compile(r"(#?)([A-Za-z_]\w*)(?:\[(.+)\])?(?::-(.*))?")


class DynamicError(Exception):
    """Signals that the value is known only when a shell runs on the node."""


def words(text: str, scope: Scope) -> list[str]:
    found: list[str] = []
    is_open = False
    for piece in _pieces(text, scope, splits=True):
        if piece is not None:
            found.append(found.pop() + piece if is_open else piece)
        is_open = piece is not None
    return found


def value(text: str, scope: Scope) -> str:
    """Expand an assignment's value, which is neither split nor globbed."""
    return _bounded("".join(piece or "" for piece in _pieces(text, scope, splits=False)))


def _pieces(text: str, scope: Scope, splits: bool) -> Iterator[str | None]:
    """Yield the pieces of the words, with None between two words."""
    for piece in _BARE.findall(text):
        if piece.isspace():
            yield None
        elif len(piece) == 1 and (piece in "$`~'\"\\<>|&;()" or (splits and piece in "*?[{")):
            raise DynamicError
        elif piece[0] == "'":
            yield piece[1:-1]
        elif piece[0] == '"':
            yield _quoted(piece[1:-1], scope)
        elif piece[0] == "$":
            yield from _split(_expanded(piece, scope)) if splits else [_expanded(piece, scope)]
        elif piece != "\\\n":
            yield piece.removeprefix("\\")


def _split(text: str) -> Iterator[str | None]:
    if re.search(r"[*?[]", text):
        raise DynamicError
    return (None if part.isspace() else part for part in re.findall(r"\s+|\S+", text))


def _quoted(text: str, scope: Scope) -> str:
    def filled(found: re.Match[str]) -> str:
        if (piece := found[0])[0] in "$`":
            return _expanded(piece, scope)
        return piece[1:].strip("\n") if piece[0] == "\\" and piece[1:] else piece

    return _bounded(_QUOTED.sub(filled, text))


def _expanded(dollar: str, scope: Scope) -> str:
    if dollar.startswith("$(("):
        return str(_arithmetic(dollar[3:-2], scope))
    found = _PARAMETER.fullmatch(dollar[2:-1] if dollar.startswith("${") else dollar[1:])
    if not found or found[2] not in scope or bool(found[1]) != (found[3] in ("@", "*")):
        raise DynamicError
    items = scope[found[2]]
    if found[1]:
        return str(len(items))
    index = _arithmetic(found[3], scope) if found[3] else 0
    item = items[index] if -len(items) <= index < len(items) else ""
    return item or value(found[4] or "", scope)


def _arithmetic(text: str, scope: Scope) -> int:
    filled = re.sub(r"\b[A-Za-z_]\w*", lambda n: _expanded(f"${n[0]}", scope), _quoted(text, scope))
    if not isinstance(result := arithmetic.evaluate(filled), int):
        raise DynamicError
    return int(result)


def _bounded(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise DynamicError
    return text
