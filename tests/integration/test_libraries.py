"""An editable library beside the project is code."""

import json
import os
import shutil
import subprocess

import pytest
from uv import find_uv_bin

from tests import repositories
from tests.integration.toys import EXTENSION, module

SHOW = "import lib; print(lib.N)"
PROJECT = '[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.10"\n'
SOURCES = 'dependencies = ["lib"]\n[tool.uv.sources]\nlib = {path = "PATH", editable = true}'
POETRY = '[tool.poetry]\npackage-mode = false\ndependencies.lib = {path = "PATH", develop = true}'


@pytest.fixture
def lib(tmp_path):
    repositories.commit(tmp_path / "lib", {"setup.py": module("lib"), "lib.py": "N = 1"})
    return tmp_path / "lib"


@pytest.mark.exhaustive
def test_a_run_keeps_the_library_as_it_was(plain, lib, tmp_path):
    user = plain().write({"requirements.txt": f"-e {lib}"})
    digest = user.digest()
    repositories.commit(user.folder, {})

    def ran(*words):
        printed = user(*words).stdout
        receipt = json.loads((user.latest / "run.json").read_text())
        return printed.strip(), receipt["git_dirty"], receipt["run"]

    *clean, first = ran("run", "sh", "-c", f"cd / && python -c '{SHOW}'")
    (lib / "lib.py").write_text("N = 2")
    *edited, second = ran("run", "python", "-c", SHOW)
    assert (clean, edited, user.digest("--locked")) == (["1", False], ["2", True], digest)
    assert "git tree: clean -> dirty" in user("diff", first, second).stdout

    shutil.rmtree(lib)
    assert ran("rerun", first, "--wait")[:2] == ("1", False)
    user("export", second, "-o", tmp_path / "run.tar")
    assert ran("rerun", tmp_path / "run.tar", "--wait")[:2] == ("2", True)


@pytest.mark.exhaustive
@pytest.mark.parametrize("tool", ["uv", "uv.lock", "poetry"])
def test_each_tools_editable_path_is_code_and_rebuilds_without_it(plain, lib, tool):
    user = plain()
    text = POETRY if tool == "poetry" else PROJECT + SOURCES
    user.write({"pyproject.toml": text.replace("PATH", os.path.relpath(lib, user.folder))})
    if tool == "uv.lock":
        subprocess.run([find_uv_bin(), "lock", "--system-certs"], cwd=user.folder, check=True)
    digest = user.digest()
    (lib / "lib.py").write_text("N = 2")
    assert (user.prints(SHOW), user.digest("--locked")) == ("2", digest)
    shutil.rmtree(lib)
    user("verify", "latest")


@pytest.mark.exhaustive
def test_an_image_with_code_has_the_library_and_no_token(plain, lib, tmp_path):
    user = plain().write({"requirements.txt": f"-e {lib}", "train.py": SHOW})
    first = user.digest("--with-code")
    (lib / "lib.py").write_text("N = 2")
    assert "/lib.py" in user("diff", first, user.digest("--with-code")).stdout
    (lib / "lib.py").write_text(f"T = 'hf_{'q7' * 17}'")
    assert "/lib.py" in user("build", "--with-code", "-o", tmp_path / "x.tar", code=2).stderr
    assert not (tmp_path / "x.tar").exists()


RENAMED = (
    "from setuptools import setup\nsetup(name='lib', packages=['new'], package_dir={'new': 'old'})"
)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("flag", "files"),
    [("", {}), ("-e", EXTENSION), ("-e", {"setup.py": RENAMED, "old/__init__.py": ""})],
)
def test_what_cannot_be_imported_from_its_folder_is_built_into_the_image(plain, lib, flag, files):
    repositories.commit(lib, files | {"README": ""})
    (user := plain().write({"requirements.txt": f"{flag} {lib}"}))("lock")
    assert (len(user.pinned("local")), user.lock[0]["own"]) == (1, [])
    user("lock", "--check")
