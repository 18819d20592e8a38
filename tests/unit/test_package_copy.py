"""The copy in which a package of the project is built, and what is kept of that build."""

import tarfile
from types import SimpleNamespace

import pytest

from packjob.build.lock import generated, versioning
from packjob.build.lock.pypi import package_copy
from packjob.pins import EditablePackage
from packjob.store import snapshot
from packjob.submission.skip_done import matching
from tests.repositories import commit, git

FILES = {"README": "read", "lib/setup.py": "use_scm_version", "data/a.csv": "1"}


@pytest.fixture
def home(tmp_path):
    commit(top := tmp_path / "repo", FILES | {".gitignore": "_version.py"})
    git(top, "tag", "v1.0")
    return top / "lib"


def test_the_copy_has_the_tags_and_the_folders_around_and_takes_the_writes(home, tmp_path_factory):
    (home / "_version.py").write_text("stale")
    copy = package_copy.make(home, tmp_path_factory.mktemp("copy") / "source")
    assert git(copy.folder, "describe", "--tags", "--dirty") == "v1.0"
    assert (copy.folder / "../README").read_text() == "read"
    assert not (copy.folder / "_version.py").exists()
    (copy.folder / "_version.py").write_text("new")
    assert list(map(copy.original, copy.written())) == [home / "_version.py"]
    assert (home / "_version.py").read_text() == "stale"


def test_an_edit_makes_the_copy_dirty_and_changes_the_key(home, tmp_path_factory):
    clean = versioning.key(home)
    (home.parent / "README").write_text("edited")
    copy = package_copy.make(home, tmp_path_factory.mktemp("copy") / "source")
    assert git(copy.folder, "describe", "--tags", "--dirty") == "v1.0-dirty"
    assert versioning.key(home) not in (clean, None)


def test_a_plain_version_needs_no_build(home):
    (home / "setup.py").write_text("setup(version='1')")
    assert versioning.key(home) is None


def test_generated_files_join_the_snapshot_but_are_not_code_to_skip_done(home, cache):
    made = versioning.Generated("2.0", {"_version.py": "new", "setup.py": "rewritten"})
    versioning.save(cache, versioning.key(home), made)
    locked = SimpleNamespace(own=[EditablePackage("lib", "lib", "1.0", [], "", ["lib"])])
    sources = SimpleNamespace(spec=SimpleNamespace(folder=home.parent), locked=locked, cache=cache)
    code = snapshot.code(cache, home.parent, [])
    whole = cache.path(generated.add(code, [sources], cache).sha256)
    with tarfile.open(whole) as tar:
        texts = {each.name: tar.extractfile(each).read().decode() for each in tar if each.isfile()}
    assert (texts["lib/_version.py"], texts["lib/setup.py"]) == ("new", "use_scm_version")
    assert "Version: 2.0" in texts[".packjob-libraries/metadata/lib-2.0.dist-info/METADATA"]
    assert matching._files(whole) == matching._files(cache.path(code.sha256))
