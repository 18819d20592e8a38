"""Draws terminal.svg from what the commands print. It needs `packjob pool up htcondor` first."""

import io
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from rich.console import Console

DOCS = Path(__file__).resolve().parent
COMMANDS = [
    "packjob build",
    "packjob submit --site mini-htcondor --gpus 1 --wait train.py --epochs 20",
    "packjob status",
    "ls -m packjob-runs/latest/outputs",
]

console = Console(record=True, width=100, file=io.StringIO(), markup=False, highlight=False)
with tempfile.TemporaryDirectory() as scratch:
    fresh = shutil.ignore_patterns("packjob.lock", "packjob-runs")
    project = shutil.copytree(DOCS.parent / "examples/digits", f"{scratch}/digits", ignore=fresh)
    for command in COMMANDS:
        console.print(f"$ {command}", style="bold green")
        printed = subprocess.check_output(
            shlex.split(command), cwd=project, stderr=subprocess.STDOUT, text=True
        )
        console.print(printed.rstrip())
picture = console.export_svg(title="examples/digits")
# The reader's own fixed-width font will do, and nothing is fetched.
(DOCS / "terminal.svg").write_text(re.sub(r"(?s)\s*@font-face \{.*?\}", "", picture))
