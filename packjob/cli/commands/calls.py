"""The command that the Python client starts. Users never type it."""

import os
import sys
from contextlib import suppress

from packjob.cli.help import Commands
from packjob.client import protocol
from packjob.errors import InputError

app = Commands()


@app.command(protocol.COMMAND, hidden=True)
def serve_calls(version: int) -> None:
    """Answer the client's questions until it closes stdin."""
    from packjob.api import calls as api

    if version != protocol.VERSION:
        raise InputError("packjob-client and packjob are different releases. Upgrade both.")
    # Programs that packjob starts inherit stdin and stdout, and must not touch the client's pipes.
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(sys.stderr.fileno(), 1)
    with suppress(BrokenPipeError, KeyboardInterrupt), answers:  # the client has reported those
        for answer in api.answers(questions):
            print(answer, file=answers, flush=True)
