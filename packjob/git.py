"""What git knows of a project."""

import shutil
import subprocess
from pathlib import Path


def top(folder: Path) -> Path:
    """Of the repository around a folder, or else the folder itself."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def commit(folder: Path) -> str | None:
    if not shutil.which("git"):
        return None
    query = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    return subprocess.run(query, cwd=folder, capture_output=True, text=True).stdout.strip() or None
