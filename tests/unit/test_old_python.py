import os
import sys
from pathlib import Path

import pytest

from packjob.agent import protocol
from packjob.build.archives import entries
from packjob.build.image import compiler, labels
from packjob.build.lock import agent_python
from packjob.build.lock.target import Target
from packjob.pins import AgentPython, Environment, Package, Python
from packjob.runtimes import agent_start

PACKAGE = Package("conda", "python", "3.12.1", "conda-forge/linux-64/python.conda", "a" * 64)
AGENT = AgentPython(Python("3.12.1", "", ["python"]), [PACKAGE])


def locked(version, **fields):
    return Environment("default", "linux/amd64", Python(version, ""), [], **fields)


@pytest.mark.parametrize(
    ("python", "tags", "fits"),
    [
        ("3.6.15", "cp36-cp36m", True),
        ("3.7.12", "cp37-cp37m", True),
        ("3.7.12", "cp34-abi3", True),
        ("3.7.12", "cp36-cp36m", False),
        ("3.7.12", "cp38-abi3", False),
        ("3.8.20", "cp38-cp38", True),
    ],
)
def test_wheels_fit_by_the_abi_of_their_time(python, tags, fits):
    rank = Target("linux/amd64", "2.40", python).rank(f"a-1-{tags}-manylinux1_x86_64.whl")
    assert (rank is not None) == fits


def test_an_old_python_hands_over_to_the_agents_own(monkeypatch):
    arguments = protocol.agent_arguments("/files")
    monkeypatch.setattr(sys, "argv", [*arguments[-2:], "open"])
    monkeypatch.setattr(os, "execv", lambda _, words: sys.exit(words))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, protocol.OLDEST_AGENT_MINOR - 1, 12))
        with pytest.raises(SystemExit) as stop:
            exec(Path(agent_start.__file__).read_text(), {"__name__": "__main__"})
    assert stop.value.code == [f"{protocol.AGENT_PREFIX}/bin/python", *arguments, "open"]


def test_only_an_old_python_has_a_second_one_and_it_stays_pinned(cache):
    previous = locked("3.6.15", agent=AGENT)
    assert agent_python.pin(locked("3.7.12"), previous, cache) == AGENT
    assert agent_python.pin(locked("3.10.1"), previous, cache) is None


def test_the_agents_packages_are_listed_apart_from_the_jobs():
    old = locked("3.6.15", agent=AGENT)
    assert (old.all_files, old.of("conda")) == ([PACKAGE], [])
    assert labels.locked_rows(old) == [["agent", "python", "3.12.1", "a" * 12]]


def test_bytecode_without_hashes_records_the_time_that_layers_give(monkeypatch):
    monkeypatch.setattr(compiler, "_imp", object())
    assert compiler.stamp(b"abc") == entries.MTIME.to_bytes(4, "little") + b"\3\0\0\0"
