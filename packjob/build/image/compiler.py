"""Run by the image's own Python: turns the sources on stdin into bytecode on stdout.

Both streams are rows of marshalled (path, bytes) pairs. What marshal writes depends on all that
the process has seen, so this imports only built-in modules and is started anew for each batch.
"""

import _imp
import marshal
import sys
from _frozen_importlib_external import MAGIC_NUMBER

UNCHECKED_HASH = (1).to_bytes(4, "little")
MTIME = 315619200  # of every file in a layer
FIELDS = [name for name in dir(compile("", "", "exec")) if name.startswith("co_")]


def has_fixed_form(value: object, in_set: bool = False) -> bool:
    """Before 3.11 a set is written in hash order, and None is hashed by its address."""
    if value is None or value is Ellipsis or value != value:
        return not in_set
    if isinstance(value, (tuple, frozenset)):
        return all(has_fixed_form(item, in_set or isinstance(value, frozenset)) for item in value)
    return all(map(has_fixed_form, getattr(value, "co_consts", ())))


def parts(value: object) -> "list[object]":
    """Before 3.11 marshal marks whatever has a second reference, which another system's built-in
    modules may or may not hold. While this list is held, everything has one.
    """
    if isinstance(value, (tuple, frozenset)):
        inner = list(value)
    else:
        inner = [getattr(value, name) for name in FIELDS] if hasattr(value, "co_code") else []
    return [value, *map(parts, inner)]


def stamp(source: bytes) -> bytes:
    """Return what ties bytecode to its source. Python 3.6 knows only its time and size."""
    if not hasattr(_imp, "source_hash"):
        return MTIME.to_bytes(4, "little") + len(source).to_bytes(4, "little")
    return UNCHECKED_HASH + _imp.source_hash(int.from_bytes(MAGIC_NUMBER, "little"), source)


def main() -> None:
    for path, source in marshal.loads(sys.stdin.buffer.read()):
        try:
            code = compile(source, f"/{path}", "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError):
            continue  # a template, or code for another Python; importing it would fail as well
        if sys.version_info >= (3, 11) or has_fixed_form(code):
            _held = parts(code) if sys.version_info < (3, 11) else None
            pyc = MAGIC_NUMBER + stamp(source) + marshal.dumps(code)
            cached = "{}{}__pycache__/{}".format(*path[:-3].rpartition("/"))
            marshal.dump(
                (f"{cached}.{sys.implementation.cache_tag}.pyc", pyc), sys.stdout.buffer, 2
            )


if __name__ == "__main__":
    main()
