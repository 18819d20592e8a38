"""Text with expressions in it, such as `{{label}}` or `{{time_s // 3600}}`."""

import functools
import re
from collections.abc import Callable, Container, Mapping
from typing import TYPE_CHECKING, Any

from packjob.errors import InputError, suggestion
from packjob.spec.resources import Resources

if TYPE_CHECKING:
    from jinja2.sandbox import ImmutableSandboxedEnvironment

MOST_LENGTH = 100_000
MOST_EXPONENT = 1024
EXPRESSION = re.compile(r"(?<!\$)\{\{(.{1,1000}?)\}\}")

# No method, and none of the filters that can pad or repeat a text to any length.
_FILTERS = ("abs", "float", "int", "length", "lower", "max", "min", "round", "string", "upper")


def names_in(expression: str) -> set[str] | None:
    """None if it is no expression, but text for another program, such as JSON or a Go template."""
    if (bare := expression.strip()).isidentifier():
        return {bare}

    from jinja2 import TemplateSyntaxError, nodes

    try:
        tree = _sandbox().parse(f"{{{{ {bare} }}}}")
    except (TemplateSyntaxError, RecursionError):
        return None
    return {node.name for node in tree.find_all(nodes.Name)}


def evaluate(expression: str, known: Mapping[str, object], place: str) -> str:
    if (bare := expression.strip()).isidentifier():
        return str(known[bare])

    from jinja2 import TemplateError

    try:
        result = _sandbox().compile_expression(bare, undefined_to_none=False)(**known)
        return str(result).lower() if isinstance(result, bool) else str(result)
    except (TemplateError, ArithmeticError, TypeError, ValueError, RecursionError) as error:
        cause = str(error).rstrip(".")
        raise InputError(f'{place}: cannot work out "{bare}": {cause}. Mend it.') from None


def fill(
    text: str, value_of: Callable[[str, set[str]], str], place: str, own: Container[str] | None
) -> str:
    """`value_of` is given each expression with its names. What it gives is not read again.

    Text that is no expression passes, unless it starts with an `own` name, or `own` is None.
    """
    length = len(text)

    def replace(found: re.Match[str]) -> str:
        nonlocal length
        names = names_in(found[1])
        if names is None and (own is None or re.split(r"\W", found[1].strip())[0] in own):
            raise InputError(f'{place}: "{found[0]}" is not a whole expression. Mend it.')
        value = found[0] if names is None else value_of(found[1], names)
        if (length := length + len(value)) > MOST_LENGTH + len(text):
            raise InputError(f"{place}: it grows past {MOST_LENGTH} characters. Use a file.")
        return value

    return EXPRESSION.sub(replace, text)


def from_request(text: str, resources: Resources, place: str) -> str | None:
    """None if an expression needs what was not asked for."""
    known, needed = vars(resources), set[str]()

    def value_of(expression: str, names: set[str]) -> str:
        for name in names - known.keys():
            raise InputError(f'{place}: unknown name "{name}". {suggestion(name, known)}')
        needed.update(name for name in names if known[name] is None)
        return "" if needed else evaluate(expression, known, place)

    filled = fill(text, value_of, place, None)
    return None if needed else filled


@functools.cache
def _sandbox() -> "ImmutableSandboxedEnvironment":
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Arithmetic(ImmutableSandboxedEnvironment):
        intercepted_binops = frozenset(("*", "**", "%"))

        def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
            return False

        def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
            if not all(isinstance(side, int | float) for side in (left, right)):
                raise TypeError(f"{operator} needs numbers")
            if operator == "**" and max(abs(left) ** 0.125, abs(right)) > MOST_EXPONENT:
                raise OverflowError("the power is too large")
            return super().call_binop(context, operator, left, right)

    sandbox = Arithmetic(undefined=StrictUndefined)
    sandbox.filters = {name: sandbox.filters[name] for name in _FILTERS}
    sandbox.globals = {}
    return sandbox
