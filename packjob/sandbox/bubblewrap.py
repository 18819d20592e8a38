"""A command running under bubblewrap."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from packjob.errors import PackjobError
from packjob.sandbox.view import View


def check(bwrap: Path, root: Path) -> None:
    """Fail now, with a remedy, on a machine that allows no sandbox."""
    command = [str(bwrap), *View(root, "/").arguments(), "/bin/true"]
    trial = subprocess.run(command, env={}, capture_output=True, text=True, errors="replace")
    if trial.returncode:
        raise PackjobError(
            f"the isolate runtime cannot start on this machine: {trial.stderr.strip()}. "
            "It needs user namespaces: ask the admin to allow them, or use --runtime docker."
        )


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
