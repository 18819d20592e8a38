"""What git knows of a project."""

import shutil
import subprocess
from pathlib import Path


def commit(folder: Path) -> str | None:
    if not shutil.which("git"):
        return None
    query = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    return subprocess.run(query, cwd=folder, capture_output=True, text=True).stdout.strip() or None
