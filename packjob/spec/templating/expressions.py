"""Parse and evaluate the text between double braces: a name, or sandboxed arithmetic."""

import functools
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from packjob.errors import InputError
from packjob.spec.parsing.document import invalid_character
from packjob.spec.parsing.schema import NAME, VARIABLE

if TYPE_CHECKING:
    from jinja2.sandbox import ImmutableSandboxedEnvironment

MAX_EXPONENT = 1024

# Methods are not allowed, and neither are filters that can pad or repeat text to any length.
_FILTERS = ("abs", "float", "int", "length", "lower", "max", "min", "string", "upper")
# Jinja compiles to Python, and lets Python's errors through.
_PYTHON_ERRORS = (ArithmeticError, NameError, RecursionError, SyntaxError, TypeError, ValueError)
# Quoted text, or a name with dots that is not a method's. Jinja would read its parts as attributes.
_DOTTED = re.compile(rf"""'[^']*'|"[^"]*"|(?<![\w.])({NAME}(?:\.\w+)+)(?![\w.]|\s*\()""")
_DOT = "__dot__"


@dataclass(frozen=True)
class Expression:
    source: str
    names: tuple[str, ...]
    place: str
    is_name: bool

    @classmethod
    def parse(cls, text: str, place: str) -> Self | None:
        """Parse an expression.

        Return None for text meant for another program, such as JSON or Go.
        """
        if (source := text.strip()).isidentifier() or re.fullmatch(VARIABLE, source):
            return cls(source, (source,), place, True)
        names = _names_in(source)
        return None if names is None else cls(source, names, place, False)

    def evaluate(self, *values: object) -> str:
        """Return the result, given a value for each name in `names`."""
        if self.is_name:
            return str(values[0])

        from jinja2 import TemplateError

        try:
            return _result(self.source, *values)
        except (TemplateError, *_PYTHON_ERRORS) as error:
            raise InputError(
                f'{self.place}: cannot evaluate "{self.source}": {str(error).rstrip(".")}.'
            ) from None


@functools.lru_cache(maxsize=4096)
def number(text: str) -> object:
    """Convert text to a number, or return it unchanged if it is not one."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


@functools.cache
def _names_in(source: str) -> tuple[str, ...] | None:
    from jinja2 import TemplateSyntaxError, nodes

    try:
        tree = _sandbox().parse(f"{{{{ {_without_dots(source)} }}}}")
    except (TemplateSyntaxError, *_PYTHON_ERRORS):
        return None
    return tuple(sorted({node.name.replace(_DOT, ".") for node in tree.find_all(nodes.Name)}))


def _without_dots(source: str) -> str:
    return _DOTTED.sub(lambda it: it[1].replace(".", _DOT) if it[1] else it[0], source)


@functools.lru_cache(maxsize=4096, typed=True)
def _result(source: str, *values: object) -> str:
    names = map(_without_dots, _names_in(source) or ())
    result = _compiled(_without_dots(source))(**dict(zip(names, values, strict=True)))
    if cause := invalid_character(text := str(result)):
        raise ValueError(cause)
    return text.lower() if isinstance(result, bool) else text


@functools.cache
def _compiled(source: str) -> Callable[..., object]:
    return _sandbox().compile_expression(source, undefined_to_none=False)


@functools.cache
def _sandbox() -> "ImmutableSandboxedEnvironment":
    from jinja2 import StrictUndefined, filters
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Arithmetic(ImmutableSandboxedEnvironment):
        intercepted_binops = frozenset(("*", "**", "%"))

        def make_globals(self, d: Any) -> dict[str, Any]:
            return {}

        def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
            return False

        def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
            if not all(isinstance(side, int | float) for side in (left, right)):
                raise TypeError(f"{operator} needs numbers")
            if operator == "**" and max(abs(left) ** 0.125, abs(right)) > MAX_EXPONENT:
                raise OverflowError("the power is too large")
            return super().call_binop(context, operator, left, right)

    def rounded(value: float, precision: int = 0, method: Any = "common") -> float:
        if abs(precision) > MAX_EXPONENT:
            raise OverflowError("the precision is too large")
        return filters.do_round(value, precision, method)

    # Jinja's optimizer takes cubic time over a long sum.
    sandbox = Arithmetic(undefined=StrictUndefined, optimized=False)
    sandbox.filters = {name: sandbox.filters[name] for name in _FILTERS} | {"round": rounded}
    return sandbox
