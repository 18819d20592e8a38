"""Parse shell code into a syntax tree."""

from tree_sitter import Node

from packjob.spec import shell
from packjob.spec.shell import within

__all__ = ["parse", "text", "within", "words"]


def parse(script: str) -> Node:
    return shell.parse(script.encode())


def text(node: Node) -> str:
    return (node.text or b"").decode()


def words(command: Node) -> list[Node]:
    """Return a command's program and arguments."""
    return [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
