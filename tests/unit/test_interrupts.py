"""Ctrl-C at moments when Python or a library would mishandle it."""

import subprocess
import sys

import pytest

PROGRAM = """
import io, signal, sys, time, zipfile
from packjob import progress
from packjob.cli.main import app
from packjob.cli.process import start

def in_a_library(error):
    with zipfile.ZipFile(io.BytesIO(), "w") as archive:
        member = archive.open("name", "w")
        raise error

class InAFinalizer:
    def __del__(self):
        raise KeyboardInterrupt

@app.command()
def work():
    with progress.if_interrupted("It goes on."):
        {}

signal.signal(signal.SIGINT, signal.default_int_handler)
start()
"""
DURING_IMPORTS = """
import sys
from packjob.cli.process import start

def interrupt(event, arguments):
    if event == "import" and arguments[0] == "typer":
        raise KeyboardInterrupt

sys.addaudithook(interrupt)
start()
"""


def run(program):
    command = [sys.executable, "-c", program, "work"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    "work", ["in_a_library(KeyboardInterrupt)", "InAFinalizer(); time.sleep(30)"]
)
def test_ctrl_c_ends_a_command_with_its_advice_and_no_traceback(work):
    ended = run(PROGRAM.format(work))
    assert (ended.returncode, ended.stderr) == (130, "\nIt goes on.\n")


def test_ctrl_c_during_the_imports_prints_no_traceback():
    ended = run(DURING_IMPORTS)
    assert (ended.returncode, ended.stderr) == (130, "")


def test_another_error_is_not_taken_for_ctrl_c():
    ended = run(PROGRAM.format("in_a_library(ZeroDivisionError)"))
    assert ended.returncode == 1
    assert "Can't close the ZIP file" in ended.stderr
    assert "It goes on." not in ended.stderr.splitlines()
