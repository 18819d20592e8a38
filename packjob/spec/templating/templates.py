"""Parse and fill text with expressions in it, such as `{{label}}` or `{{time_s // 3600}}`."""

import functools
import re
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

from packjob.errors import InputError, suggestion
from packjob.spec.resources import Resources
from packjob.spec.templating.expressions import Expression

MAX_LENGTH = 100_000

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
        """Replace each expression with its value. The values are not expanded again."""
        text, growth = "", 0
        for piece in self.pieces:
            if not isinstance(piece, str):
                piece = value_of(piece)
                if (growth := growth + len(piece)) > MAX_LENGTH:
                    raise InputError(
                        f"{self.place}: it grows past {MAX_LENGTH} characters. Use a file."
                    )
            text += piece
        return text


def parse(
    text: str,
    place: str,
    declared: Container[str] | None = (),
    accepts: Callable[[set[str]], bool] = lambda _: True,
) -> Template:
    """Parse a template. An expression stays literal text unless `accepts` is true for its names.

    Braces that contain no valid expression are literal text too. They are an error if they start
    with one of the `declared` names, or if `declared` is None.
    """
    pieces: list[str | Expression] = []
    end = 0
    for found in _BRACES.finditer(text):
        expression = Expression.parse(found[1], place)
        if not expression and (
            declared is None or re.split(r"\W", found[1].strip())[0] in declared
        ):
            raise InputError(f'{place}: "{found[0]}" is not a complete expression.')
        if expression and accepts(set(expression.names)):
            pieces += [text[end : found.start()], expression]
            end = found.end()
    return Template(tuple(filter(None, [*pieces, text[end:]])), place)


def names_in(texts: Iterable[str]) -> set[str]:
    """Return the variables that the templates in some texts use."""
    return {name for text in set(texts) if "{{" in text for name in parse(text, "").names}


@functools.lru_cache(maxsize=4096)
def from_request(text: str, resources: Resources, place: str) -> str | None:
    """Fill a template from the resources. Return None if it uses one that was not requested."""
    known, template = vars(resources), parse(text, place, None)
    for name in template.names:
        if name not in known:
            raise InputError(f'{place}: unknown name "{name}". {suggestion(name, known)}')
    if any(known[name] is None for name in template.names):
        return None
    return template.filled(lambda each: each.evaluate(*(known[name] for name in each.names)))
