import subprocess
import sys

import pytest


@pytest.mark.parametrize("word", ["--help", "plan"])
def test_a_quick_command_imports_neither_the_docker_sdk_nor_tree_sitter(write, word):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "packjob", word],
        cwd=write({"train.py": ""}),
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "packjob.cli.main" in imported
    assert not [name for name in imported if name.startswith(("docker", "tree_sitter"))]
