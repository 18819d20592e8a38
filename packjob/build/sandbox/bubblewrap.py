"""Check whether bubblewrap works on this machine."""

import functools
import subprocess
from pathlib import Path


@functools.cache
def why_unavailable(bwrap: Path) -> str | None:
    """Return why this machine allows no sandbox, or None if it does."""
    isolation = ["--unshare-user", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc"]
    command = [str(bwrap), *isolation, str(bwrap), "--version"]
    probe = subprocess.run(command, env={}, capture_output=True, text=True, errors="replace")
    return probe.stderr.strip() if probe.returncode else None
