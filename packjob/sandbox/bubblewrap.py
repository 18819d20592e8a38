"""A command running under bubblewrap."""

import functools
import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from packjob.sandbox.view import View


@functools.cache
def obstacle(bwrap: Path) -> str | None:
    """Why this machine allows no sandbox, if it does not."""
    walls = ["--unshare-user", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc"]
    command = [str(bwrap), *walls, str(bwrap), "--version"]
    trial = subprocess.run(command, env={}, capture_output=True, text=True, errors="replace")
    return trial.stderr.strip() if trial.returncode else None


class Sandboxed:
    """Dies with the thread that made it. Its stdout and stderr are pipes."""

    def __init__(
        self, bwrap: Path, view: View, command: Sequence[str], env: Mapping[str, str]
    ) -> None:
        report, reporting = os.pipe()
        options = ["--die-with-parent", "--new-session", "--info-fd", str(reporting)]
        self.process = subprocess.Popen(
            [str(bwrap), *options, *view.arguments(), "--", *command],
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[reporting],
            # Out of the terminal's reach: a signal kills bubblewrap, and the command with it.
            start_new_session=True,
        )
        os.close(reporting)
        with open(report, "rb") as file:  # noqa: PTH123
            self._init: int | None = json.loads(file.read() or "{}").get("child-pid")

    def signal(self, number: int) -> None:
        """Signal the command itself. It shares a group with an init that ignores signals."""
        if self._init is not None:
            with suppress(ProcessLookupError):
                os.killpg(self._init, number)
