"""The sound inputs from which damaged ones are made."""

import ast
import re
from textwrap import dedent

from tests.integration.user import REPOSITORY

FOLDERS = [REPOSITORY / "tests", REPOSITORY / "examples"]


def files(*patterns):
    found = (path for top in FOLDERS for each in patterns for path in sorted(top.rglob(each)))
    return [path.read_bytes() for path in found if path.is_file()]


def of_tests(*names, like=r"\S"):
    """The texts that those unit tests hold."""
    trees = (ast.parse((REPOSITORY / f"tests/unit/test_{n}.py").read_bytes()) for n in names)
    values = (n.value for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Constant))
    texts = {dedent(each) for each in values if isinstance(each, str) and re.search(like, each)}
    return [text.encode(errors="replace") for text in sorted(texts)]


def of_docs():
    pages = sorted(REPOSITORY.glob("docs/*.md"))
    return [b for page in pages for b in re.findall(rb"(?s)```yaml\n(.*?)```", page.read_bytes())]
