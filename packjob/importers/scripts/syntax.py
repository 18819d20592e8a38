"""Shell code as a tree."""

import functools
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser


def parse(script: str) -> Node:
    return _parser().parse(script.encode()).root_node


def text(node: Node) -> str:
    return (node.text or b"").decode()


def within(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.named_children)


def words(command: Node) -> list[Node]:
    """Its program and arguments."""
    return [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]


@functools.cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))
