"""Read the imports of one Python file. It may be written for any version of Python."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import tree_sitter_python
from tree_sitter import Language, Node, Parser, Query, QueryCursor

MAX_DEPTH = 20  # of nested blocks; imports below that are not read

# Each pattern is named for the first minor version of Python 3 that runs it.
_SYNTAX = """
((future_import_statement (dotted_name) @v7) (#eq? @v7 "annotations"))
(module (_ (dotted_name . (identifier) @v7)) (#any-of? @v7 "dataclasses" "contextvars"))
(module (_ (dotted_name) @v8) (#eq? @v8 "importlib.metadata"))
(module (import_from_statement module_name: (_) @from name: (dotted_name) @v8)
    (#eq? @from "typing") (#any-of? @v8 "Literal" "Protocol" "TypedDict" "Final"))
[(named_expression) (positional_separator)] @v8
(interpolation "=") @v8
(match_statement) @v10
(type_alias_statement) @v12
"""
# Annotations are evaluated, unless the file imports `annotations` from __future__.
_ANNOTATIONS = """
((generic_type . (identifier) @v9) (#any-of? @v9 "list" "dict" "tuple" "set" "type"))
(type [(union_type) (binary_operator operator: "|")]) @v10
"""


@dataclass(frozen=True)
class Import:
    module: str  # starts with dots if it is relative
    names: tuple[str, ...]  # what follows `import` in a `from` statement
    line: int
    is_deferred: bool = False  # whether it is in a function, and so may never run

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]

    @property
    def statement(self) -> str:
        if self.names:
            return f"from {self.module} import {', '.join(self.names)}"
        return f"import {self.module}"


@dataclass(frozen=True)
class Module:
    imports: list[Import]
    source: str
    _root: Node

    def least_minor(self) -> int:
        """Return the first minor version of Python 3 whose syntax and modules the file needs."""
        is_lazy = "from __future__ import annotations" in self.source
        found = QueryCursor(_query(_SYNTAX + ("" if is_lazy else _ANNOTATIONS)))
        names = found.captures(self._root)
        return max((int(name[1:]) for name in names if name[1:].isdigit()), default=0)


def scan(source: str, is_main: bool) -> Module:
    """Read the imports that are under no condition and in no `try` that catches their failure.

    Those in functions and under `if __name__ == "__main__"` count only if the file `is_main`.
    """
    source = re.sub(r"\r\n?", "\n", source)  # Python ends a line at a lone CR too
    root = Parser(_language()).parse(source.encode(errors="replace")).root_node
    return Module(list(_imports(root, is_main, 0)), source, root)


def _imports(block: Node, is_main: bool, depth: int) -> Iterator[Import]:
    for node in block.named_children if depth < MAX_DEPTH else ():
        line = node.start_point.row + 1
        if node.type == "import_statement":
            yield from (Import(name, (), line) for name in _names(node))
        elif node.type == "import_from_statement":
            yield Import(_text(node.child_by_field_name("module_name")), _names(node), line)
        elif node.type in ("ERROR", "decorated_definition"):
            yield from _imports(node, is_main, depth + 1)
        elif body := _unconditional_body(node, is_main):
            is_function = node.type == "function_definition"
            inner = _imports(body, is_main, depth + 1)
            yield from (replace(each, is_deferred=True) if is_function else each for each in inner)


def _unconditional_body(node: Node, is_main: bool) -> Node | None:
    if node.type == "if_statement":
        condition = _text(node.child_by_field_name("condition")).replace("'", '"').strip("()")
        is_entry = condition in ('__name__=="__main__"', '"__main__"==__name__')
        return node.child_by_field_name("consequence") if is_main and is_entry else None
    runs = {
        "class_definition": True,
        "function_definition": is_main,
        "try_statement": all(child.type != "except_clause" for child in node.children),
        "with_statement": node.type == "with_statement" and "catch_warnings" in _head(node),
    }
    return node.child_by_field_name("body") if runs.get(node.type) else None


def _head(node: Node) -> str:
    return _text(node.named_children[0])


def _names(node: Node) -> tuple[str, ...]:
    imported = node.children_by_field_name("name")
    return tuple(_text(each.child_by_field_name("name") or each) for each in imported)


def _text(node: Node | None) -> str:
    """Return a node's text without blanks and line continuations."""
    return "".join(((node and node.text) or b"").decode().replace("\\", "").split())


@functools.cache
def _language() -> Language:
    return Language(tree_sitter_python.language())


@functools.cache
def _query(source: str) -> Query:
    return Query(_language(), source)
