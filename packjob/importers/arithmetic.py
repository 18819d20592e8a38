"""Evaluate ClassAd and shell arithmetic and comparisons without running any code."""

import ast
import functools
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

MAX_LENGTH = 1000

_PYTHON_SYNTAX = {"&&": " and ", "||": " or ", "=?=": " is ", "=!=": " isnt ", "!": " not "}
_PYTHON_SYNTAX |= {"{": "[", "}": "]", "my.": "", "10#": ""}
_FOREIGN_SYNTAX = re.compile(r"&&|\|\||=[?!]=|!(?!=)|[{}]|\bmy\.|\b10#")
_CONSTANTS = {"true": True, "false": False, "undefined": None}


def _divided(left: float, right: float) -> float:
    """Divide. Two integers give an integer, rounded toward zero."""
    return int(left / right) if isinstance(left + right, int) else left / right


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: lambda left, right: +left * +right,  # unary plus raises for a list
    ast.Div: _divided,
    ast.Mod: lambda left, right: left - right * _divided(left, right),
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.And: all,
    ast.Or: any,
    ast.Eq: operator.eq,
    ast.Is: operator.eq,
    ast.NotEq: operator.ne,
    ast.IsNot: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "isundefined": lambda value: value is None,
    "int": int,
    "real": float,
    "max": lambda values: max(value for value in values if value is not None),
    "min": lambda values: min(value for value in values if value is not None),
}

Names = Mapping[str, float | None]


def evaluate(text: str, names: Names | None = None) -> float | None:
    """Return the result if it is a number, else None.

    `names` must be in lower case. A value of None means `undefined`.
    """
    try:
        result = _value(_parsed(text), {**_CONSTANTS, **(names or {})})
    except (ArithmeticError, LookupError, SyntaxError, TypeError, ValueError, RecursionError):
        return None
    return result if isinstance(result, int | float) and abs(result) < 2**63 else None


@functools.lru_cache(maxsize=1024)
def _parsed(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH or "#" in text.replace("10#", "") or "\\" in text:
        raise ValueError(text)
    source = _FOREIGN_SYNTAX.sub(lambda found: _PYTHON_SYNTAX[found[0]], text.lower())
    if re.search(r"(?<![\w.])\d+[a-df-z]", source):  # Python's parser would print a warning
        raise ValueError(text)
    return ast.parse(re.sub(r"\bisnt\b", "is not", source).strip(), mode="eval").body


def _value(node: ast.expr, names: Names) -> Any:
    of = functools.partial(_value, names=names)
    match node:
        case ast.Constant(value=int() | float() | str() as value):
            return value
        case ast.Name(id=name):
            return names[name]
        case ast.List(elts=items):
            return [of(item) for item in items]
        case ast.UnaryOp(op=op, operand=operand):
            return _OPERATORS[type(op)](of(operand))
        case ast.BinOp(left=left, op=op, right=right):
            sides = of(left), of(right)
            return None if None in sides else _OPERATORS[type(op)](*sides)
        case ast.Compare(left=left, ops=[op], comparators=[right]):
            return _OPERATORS[type(op)](of(left), of(right))
        case ast.BoolOp(op=op, values=values):
            return _OPERATORS[type(op)](map(of, values))
        case ast.Call(func=ast.Name(id="ifthenelse"), args=[test, yes, no]):
            return of(yes if of(test) else no)
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return _FUNCTIONS[name](*map(of, arguments))
    raise ValueError(node)
