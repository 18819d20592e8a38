"""Text with expressions in it, such as `{{label}}` or `{{time_s // 3600}}`."""

import functools
import re
from collections.abc import Callable, Container
from dataclasses import dataclass

from packjob.errors import InputError, suggestion
from packjob.spec.resources import Resources
from packjob.spec.templating.expressions import Expression

MOST_LENGTH = 100_000

_BRACES = re.compile(r"(?<!\$)\{\{(.{1,1000}?)\}\}")

ValueOf = Callable[[Expression], str]


@dataclass(frozen=True)
class Template:
    pieces: tuple[str | Expression, ...]
    place: str

    @property
    def expressions(self) -> list[Expression]:
        return [piece for piece in self.pieces if isinstance(piece, Expression)]

    @property
    def names(self) -> list[str]:
        return [name for expression in self.expressions for name in expression.names]

    def filled(self, value_of: ValueOf) -> str:
        """What `value_of` gives is not read again."""
        text, growth = "", 0
        for piece in self.pieces:
            if not isinstance(piece, str):
                piece = value_of(piece)
                if (growth := growth + len(piece)) > MOST_LENGTH:
                    raise InputError(
                        f"{self.place}: it grows past {MOST_LENGTH} characters. Use a file."
                    )
            text += piece
        return text


def parse(
    text: str,
    place: str,
    own: Container[str] | None = (),
    takes: Callable[[set[str]], bool] = lambda _: True,
) -> Template:
    """An expression stays text unless `takes` accepts its names.

    Braces that hold no expression are text too, unless they start with an `own` name, or `own`
    is None.
    """
    pieces: list[str | Expression] = []
    end = 0
    for found in _BRACES.finditer(text):
        expression = Expression.parse(found[1], place)
        if not expression and (own is None or re.split(r"\W", found[1].strip())[0] in own):
            raise InputError(f'{place}: "{found[0]}" is not a whole expression. Mend it.')
        if expression and takes(set(expression.names)):
            pieces += [text[end : found.start()], expression]
            end = found.end()
    return Template(tuple(filter(None, [*pieces, text[end:]])), place)


@functools.lru_cache(maxsize=4096)
def from_request(text: str, resources: Resources, place: str) -> str | None:
    """None if an expression needs what was not asked for."""
    known, template = vars(resources), parse(text, place, None)
    for name in template.names:
        if name not in known:
            raise InputError(f'{place}: unknown name "{name}". {suggestion(name, known)}')
    if any(known[name] is None for name in template.names):
        return None
    return template.filled(lambda each: each.evaluate(*(known[name] for name in each.names)))
