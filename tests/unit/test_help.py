import itertools
import re
import shlex

import pytest
import typer

from packjob.cli.main import app

PROGRAM = typer.main.get_command(app)


def leaves(group, *path):
    for name, command in group.commands.items():
        if command.hidden:
            continue
        yield from leaves(command, name) if hasattr(command, "commands") else [(*path, name)]


@pytest.mark.parametrize("words", list(leaves(PROGRAM)), ids=" ".join)
def test_each_commands_help_has_an_example_that_parses(packjob, words):
    line = re.search(r"Example: packjob (.+)", packjob(*words, "-h").stdout)[1]
    example = list(itertools.takewhile(">".__ne__, shlex.split(line)))
    assert tuple(example[: len(words)]) == words
    command = PROGRAM
    for word in words:
        command = command.commands[word]
    command.make_context("packjob", example[len(words) :])


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ret", "retry"),
        ("retry --mem", "--memory"),
        ("submit --site l", "lab"),
        ("logs 20", "20270101-120000-abcdef"),
    ],
)
def test_the_shell_completes_commands_flags_sites_and_runs(
    packjob, write, site, monkeypatch, typed, offered
):
    site("")
    write({"packjob-runs/20270101-120000-abcdef/run.json": ""})
    monkeypatch.setenv("_PACKJOB_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"packjob {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert packjob().stdout.split() == [offered]


def test_the_programs_help_lists_each_command_once_under_a_task(packjob):
    listed = re.findall(r"(?m)^  ([a-z]+)  ", packjob("--help").stdout)
    assert sorted(listed) == sorted({words[0] for words in leaves(PROGRAM)})


def test_the_common_flags_come_first(packjob):
    flags = re.findall(r"(?m)^  (?:-\w, )?--([\w-]+)", packjob("submit", "--help").stdout)
    assert flags[:6] == ["site", "gpus", "cpus", "memory", "time", "wait"]
    assert len(flags) == len(PROGRAM.commands["submit"].params)  # with --help, without COMMAND
