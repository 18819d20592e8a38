"""Source archives, git dependencies and the project's own package."""

import pytest

from tests import repositories
from tests.integration.toys import EXTENSION, module, with_sdist


@pytest.mark.exhaustive
def test_a_c_extension_works_and_builds_to_the_same_bytes(plain):
    user = with_sdist(plain(), EXTENSION)
    assert user.prints("import fast; print(fast.__doc__)") == "fast.c Jan  2 1980"
    assert user.setting(CFLAGS="-O0", CC="false").rebuilt() == user.digest()
    assert "g++" not in user.pinned("debian")


@pytest.mark.exhaustive
def test_a_build_sees_none_of_the_users_variables(plain):
    check = "import os; assert 'HF_TOKEN' not in os.environ"
    user = with_sdist(
        plain(), {"setup.py": module("packjob_toy", check), "packjob_toy.py": "N = 1"}
    )
    assert user.setting(HF_TOKEN="hunter2").prints("import packjob_toy as toy; print(toy.N)") == "1"


@pytest.mark.exhaustive
def test_a_failed_build_shows_the_compilers_words_and_a_remedy(plain):
    user = with_sdist(plain(), EXTENSION | {"fast.c": "#include <sndfile.h>"})
    told = user("build", code=1).stderr
    assert "packjob-toy 1.0 failed to build from source" in told
    assert "sndfile.h: No such file" in told
    assert "environment.system" in told


@pytest.mark.exhaustive
def test_a_git_dependency_stays_at_its_commit_until_an_upgrade(plain, tmp_path):
    first = repositories.commit(tmp_path / "lib", {"setup.py": module("lib"), "lib.py": "N = 1"})
    line = f"-e git+{(tmp_path / 'lib').as_uri()}@main#egg=lib\n"
    user = plain().write({"requirements.txt": line})
    digest = user.digest()
    assert f"@{first}" in (user.folder / "packjob.lock").read_text()

    repositories.commit(tmp_path / "lib", {"lib.py": "N = 2"})
    assert user.setting(PACKJOB_CACHE=tmp_path / "cache").digest("--locked") == digest
    assert user.write({"requirements.txt": f"{line}six"}).prints("import lib; print(lib.N)") == "1"
    user("lock", "--upgrade")
    assert user.prints("import lib; print(lib.N)") == "2"


@pytest.mark.exhaustive
def test_a_package_in_a_folder_of_a_repository_gets_its_submodule(plain, tmp_path):
    repositories.commit(tmp_path / "inner", {"lib.py": "N = 3"})
    copy = "import shutil; shutil.copy('inner/lib.py', '.')"
    repositories.commit(outer := tmp_path / "outer", {"python/setup.py": module("lib", copy)})
    repositories.git(outer, "submodule", "-q", "add", str(tmp_path / "inner"), "python/inner")
    repositories.commit(outer, {})
    (tmp_path / "gitconfig").write_text('[protocol "file"]\nallow = always')
    user = plain().setting(GIT_CONFIG_GLOBAL=tmp_path / "gitconfig")
    user.write({"requirements.txt": f"lib @ git+{outer.as_uri()}#subdirectory=python"})
    assert user.prints("import lib; print(lib.N)") == "3"


@pytest.mark.parametrize("backend", ["setuptools.build_meta", "hatchling.build"])
def test_the_own_package_comes_from_the_snapshot(plain, backend):
    user = plain().write({"src/lab/__init__.py": "def main(): print('first')"})
    text = f"""
        [build-system]
        requires = ["{backend.partition(".")[0]}"]
        build-backend = "{backend}"
        [project]
        name = "lab"
        version = "0.3"
        scripts.train = "lab:main"
    """
    digest = user.write({"pyproject.toml": text}).digest()
    user.write({"src/lab/__init__.py": "def main(): print('edited')"})
    assert user("run", "sh", "-c", "cd / && train").stdout == "edited\n"
    assert user.prints("from importlib.metadata import version; print(version('lab'))") == "0.3"
    assert user.digest("--locked") == digest


@pytest.mark.exhaustive
def test_the_own_package_with_an_extension_is_compiled_into_the_image(plain):
    user = plain().write(EXTENSION)
    assert user.prints("import fast; print(fast.__file__)").startswith("/opt/env/")
    assert "is stale" in user.write({"fast.c": "edited"})("lock", "--check", code=1).stderr
