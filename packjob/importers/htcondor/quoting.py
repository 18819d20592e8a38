"""Parse HTCondor's strings and its old and new syntax for lists of words."""

import re

_PIECE = re.compile(r"'((?:[^']|'')*)'|([^\s']+)|(\s+)|'")


def arguments(value: str) -> list[str]:
    if value.startswith('"'):
        return words(_unwrapped(value))
    return value.replace('\\"', '"').split()


def environment(value: str) -> dict[str, str]:
    pairs = words(_unwrapped(value)) if value.startswith('"') else map(str.lstrip, value.split(";"))
    found = {}
    for pair in filter(None, pairs):
        name, has_value, text = pair.partition("=")
        if not has_value or not re.fullmatch(r"\S+", name):
            raise ValueError("one of its entries is not NAME=VALUE. Check the quotes.")
        found[name] = text
    return found


def words(text: str) -> list[str]:
    """Split words in the new syntax: spaces separate, and single quotes group."""
    found: list[str] = []
    is_open = False
    for piece in _PIECE.finditer(text):
        quoted, bare, blank = piece.groups()
        if piece[0] == "'":
            raise ValueError("a single quote is never closed. Close it, or write two for one.")
        if not blank:
            before = found.pop() if is_open else ""
            found.append(before + (bare or quoted.replace("''", "'")))
        is_open = not blank
    return found


def string(expression: str) -> str | None:
    """Return the text of a ClassAd string, or None for any other expression."""
    found = re.fullmatch(r'"((?:\\"|[^"])*)"', expression)
    return found[1].replace('\\"', '"') if found else None


def _unwrapped(value: str) -> str:
    if not re.fullmatch(r'"(?:[^"]|"")*"', value):
        raise ValueError('its double quotes do not pair up. Within them, write "" for one.')
    return value[1:-1].replace('""', '"')
