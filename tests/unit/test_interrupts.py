"""Ctrl-C in the middle of a library, whose clean-up then fails."""

import subprocess
import sys

PROGRAM = """
import io, zipfile
from packjob import progress
from packjob.cli.main import app, start

@app.command()
def work():
    with progress.if_interrupted("It goes on."), zipfile.ZipFile(io.BytesIO(), "w") as archive:
        member = archive.open("name", "w")
        raise {error}

start()
"""


def ended_by(error):
    command = [sys.executable, "-c", PROGRAM.format(error=error), "work"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_ctrl_c_ends_a_command_with_its_advice_and_no_traceback():
    ended = ended_by("KeyboardInterrupt")
    assert (ended.returncode, ended.stderr) == (130, "\nIt goes on.\n")


def test_another_error_is_not_taken_for_ctrl_c():
    ended = ended_by("ZeroDivisionError")
    assert ended.returncode == 1
    assert "Can't close the ZIP file" in ended.stderr
    assert "It goes on." not in ended.stderr
