"""The manual against the code."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

import packjob
from docs.generate import pages
from packjob.cli.main import app

REPOSITORY = Path(__file__).parents[2]
USERS = ("README.md", "docs/*.md", "docs/guides/*.md", "docs/recipes/*.md", "docs/reference/*.md")
PAGES = [path for pattern in USERS for path in sorted(REPOSITORY.glob(pattern))]


def test_the_generated_pages_are_current():
    stale = [path.name for path, text in pages.generated().items() if path.read_text() != text]
    assert not stale, "run `python -m docs.generate`"


def test_every_command_that_a_page_shows_parses():
    program = typer.main.get_command(app)
    blocks = [block for page in PAGES for block in MarkdownIt().parse(page.read_text())]
    text = "".join(it.content for it in blocks if it.info in ("sh", "console")).replace("\\\n", "")
    lines = re.findall(r"(?m)^(?:\$ )?packjob ([a-z].*)", text)
    assert len(lines) > 100
    for line in lines:
        typed = shlex.split(line, comments=True)
        command, words = program, list(takewhile(lambda word: word not in (">", "|"), typed))
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        try:
            command.make_context("packjob", words)
        except Exception as error:
            pytest.fail(f"packjob {line}: {error}")


def test_every_page_that_the_code_names_exists():
    sources = Path(packjob.__file__).parent.rglob("*.py")
    named = {name for it in sources for name in re.findall(r"docs/[\w/-]+\.md", it.read_text())}
    assert named
    assert [name for name in named if not (REPOSITORY / name).exists()] == []
