"""Folders beside the project: those that a lock hashes, and editable libraries."""

import os
import tarfile
from dataclasses import replace

import pytest

from packjob.build.lock import libraries, local
from packjob.build.lock.files import pyproject
from packjob.errors import InputError
from packjob.pins import EditablePackage, Environment, Package, Python
from packjob.store import snapshot, tars
from packjob.store.cache import sha256_of
from tests.unit.test_token_files import TOKEN
from tests.unit.test_tracked_files import committed, empty, put

BARE = Environment("default", "linux/amd64", Python("3.12", "site"), [])
BUILT = replace(BARE, packages=[Package("local", "lib", "0", "../lib", "0" * 64)])


def editable(folder):
    return replace(BARE, own=[EditablePackage(folder, "lib", "1", [], "", [])])


def hashed(folder, *names):
    digest = sha256_of(tars.tar(tars.Member(name, folder / name) for name in names))
    return [f"content {digest[:16]}"]


def test_an_older_lock_keeps_its_selection_and_a_new_one_asks_git(write, tmp_path):
    files = {".gitignore": "*.json"} | empty(".env.example", "a.json", "lib.py")
    lib = put(committed(tmp_path / "lib", files), empty(".DS_Store", "kaggle.json"))
    put(tmp_path, {"settings/git/ignore": ".DS_Store"})
    older = {"the package in ../lib": hashed(lib, ".DS_Store", ".gitignore", "lib.py")}
    assert local.statements(write({}), replace(BUILT, inputs=older, inputs_sha256="x")) == older
    newer = local.statements(write({}), BUILT)
    assert newer["the package in ../lib"] == hashed(lib, *sorted(files))
    assert local.statements(write({}), replace(BUILT, inputs=newer, inputs_sha256="x")) == newer


def test_a_users_git_settings_do_not_change_the_hash_of_committed_files(write, tmp_path):
    committed(tmp_path / "lib", empty("lib.py", "notes.md"))
    before = local.statements(write({}), BUILT)
    put(tmp_path, {"settings/git/ignore": "*.md"})
    assert local.statements(write({}), BUILT) == before


def test_a_built_package_with_a_token_is_not_shared(write, tmp_path, cache):
    put(tmp_path / "lib", {"lib.py": f"T = '{TOKEN}'"})
    sha256 = sha256_of(local.content(write({}), "../lib"))
    locked = replace(BARE, packages=[replace(BUILT.packages[0], sha256=sha256)])
    with pytest.raises(InputError, match=r"the image would hold .* in \.\./lib/lib\.py"):
        local.check_shareable("the image", write({}), locked, cache)


@pytest.fixture
def joined(cache):
    def join(project, *folders, inputs=()):
        own = snapshot.take(cache, project, inputs)
        whole = libraries.add(own, project, inputs, map(editable, folders), cache)
        with tarfile.open(cache.path(whole.code.sha256)) as tar:
            return {m.name: m.linkname for m in tar if not m.isdir()}, whole.is_dirty

    return join


def test_a_library_is_carried_by_its_own_rules(write, tmp_path, joined):
    long = "é" * 110
    lib = put(tmp_path / "x/lib", {".gitignore": ".git*\n*.o"} | empty("a.o", ".hf_token", long))
    (lib / "link").symlink_to(lib / long)
    put(tmp_path / "lib", empty("other.py"))
    first, second = libraries.place("lib", "../x/lib"), libraries.place("lib", "../lib")
    assert joined(write({"a.o": ""}), "../x/lib", "../lib")[0] == {
        "a.o": "",
        f"{first}/{long}": "",
        f"{first}/link": long,
        f"{second}/other.py": "",
    }


def test_a_library_around_the_project_leaves_out_its_data_and_runs(tmp_path, joined):
    files = empty("lib.py", "corpus/a", "exp/data/b", "exp/packjob-runs/c", "exp/packjob.lock")
    project = put(tmp_path / "lib", files) / "exp"
    members, _ = joined(project, "..", inputs=["data", "../corpus"])
    assert list(members) == ["packjob.lock", f"{libraries.place('lib', '..')}/lib.py"]


def test_an_edited_or_unversioned_library_makes_the_run_dirty(tmp_path, joined):
    project, lib = (committed(tmp_path / name, empty("a.py")) for name in ("p", "lib"))
    assert joined(project, "../lib")[1] is False
    put(lib, {"a.py": "edited"})
    assert joined(project, "../lib")[1] is True
    assert joined(project, os.path.relpath(put(tmp_path / "loose", empty("a")), project))[1]


def test_poetrys_develop_is_editable(write, tmp_path):
    put(tmp_path, empty("a/setup.py", "b/setup.py"))
    text = """[tool.poetry.dependencies]
        Lab_Tools = {path = "../a", develop = true}
        fixed = {path = "../b"}"""
    folder = write({"pyproject.toml": text})
    assert pyproject.requirements(folder, "pyproject.toml", []).editable == {"lab-tools"}
