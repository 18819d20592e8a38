"""Whether bubblewrap works on this machine."""

import functools
import subprocess
from pathlib import Path


@functools.cache
def obstacle(bwrap: Path) -> str | None:
    """Why this machine allows no sandbox, if it does not."""
    walls = ["--unshare-user", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc"]
    command = [str(bwrap), *walls, str(bwrap), "--version"]
    trial = subprocess.run(command, env={}, capture_output=True, text=True, errors="replace")
    return trial.stderr.strip() if trial.returncode else None
