"""Dependency files as people write them, against the real indexes."""

import subprocess

import pytest
import uv

from tests.integration.user import REPOSITORY, rarely

SAMPLES = "tests/samples/deps"
ANSWERS = {
    path.parent.name: path.read_text()
    for path in sorted(REPOSITORY.glob(f"{SAMPLES}/*/*.txt"))
    if path.name == "expected.txt"
}
BUILDABLE = [name for name in ANSWERS if ANSWERS[name].startswith("ok")]
USUAL = ["requirements-messy", "conda-with-pip"]
VERSIONS = "from importlib.metadata import version as v; print(v('idna'), v('six'))"
PYPROJECT = '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.8"\n'


@pytest.mark.parametrize("name", [*USUAL, *rarely(*sorted({*BUILDABLE} - {*USUAL}))])
def test_a_sample_gives_its_answer(cloner, name):
    assert cloner(f"{SAMPLES}/{name}")("run").stdout == ANSWERS[name]


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", BUILDABLE)
def test_a_sample_builds_twice_to_one_digest(cloner, name):
    user = cloner(f"{SAMPLES}/{name}")
    assert user.digest() == user.rebuilt()


def test_conflicting_pins_are_named_with_their_file(cloner):
    told = cloner(f"{SAMPLES}/conflicting-pins")("build", code=2).stderr
    assert "markupsafe>=2.0" in told
    assert "requirements.txt: jinja2==3.1.4\n  requirements.txt: markupsafe==1.1.1" in told


@pytest.mark.exhaustive
def test_with_no_dependency_file_it_says_what_it_looked_for(cloner):
    told = cloner(f"{SAMPLES}/no-dependency-file")("run", code=1).stderr
    assert "Found no dependency file" in told
    assert "requirements.txt" in told


@pytest.mark.exhaustive
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["requirements-messy", "editable-src", "poetry", "conda-with-pip"])
def test_files_as_windows_saves_them_give_the_same_lock(cloner, name, encoding):
    clean, saved = cloner(f"{SAMPLES}/{name}"), cloner(f"{SAMPLES}/{name}")
    for path in saved.folder.rglob("*"):
        if path.suffix in (".txt", ".toml", ".yml"):
            text = path.read_text().replace("\n", " \r\n")
            path.write_text(text, "utf-8-sig" if path.suffix == ".toml" else encoding)
    clean("lock")
    saved("lock")
    assert saved.lock == clean.lock


def uv_in(user, *words):
    flags = ["--quiet", "--system-certs", "--no-python-downloads"]
    subprocess.run([uv.find_uv_bin(), *words, *flags], cwd=user.folder, check=True)


@pytest.fixture
def locked_by_uv(plain):
    """uv.lock has older versions than a new solve would take."""
    extra = "\n[project.optional-dependencies]\nmore = ['tomli']"
    user = plain().write({"pyproject.toml": f"{PYPROJECT}dependencies = ['six', 'idna']{extra}"})
    uv_in(user, "lock", "-P", "six==1.15.0", "-P", "idna==3.4")
    return user


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_uv_lock_is_obeyed(locked_by_uv, encoding, end):
    for path in (locked_by_uv.folder / name for name in ("uv.lock", "pyproject.toml")):
        path.write_text(path.read_text().replace("\n", end), encoding)
    assert "Locking uv.lock (not pyproject.toml)" in locked_by_uv("lock").stderr
    assert locked_by_uv.pinned() == {"idna": "3.4", "six": "1.15.0"}
    assert locked_by_uv.prints(VERSIONS) == "3.4 1.15.0"


@pytest.mark.parametrize("name", ["uv.lock", "pyproject.toml"])
def test_a_file_that_uv_cannot_decode_is_named(locked_by_uv, name):
    path = locked_by_uv.folder / name
    path.write_text(path.read_text(), "utf-16")
    message = locked_by_uv.setting(COLUMNS=30)("lock", code=2).stderr
    assert f"packjob: {name}: " in message
    assert "Save it as UTF-8" in message


@pytest.mark.parametrize(("folder", "encoding"), [("", "utf-16"), ("lib/", "utf-8-sig")])
def test_a_file_that_a_build_backend_cannot_decode_is_named(plain, folder, encoding):
    settings = "[metadata]\nname = a\n[options]\ninstall_requires = six\n".encode(encoding)
    files = {"setup.py": "import setuptools; setuptools.setup()", "setup.cfg": settings}
    user = plain().write({folder + name: content for name, content in files.items()})
    user.write({"requirements.txt": f"-e ./{folder}"})
    message = user("lock", code=2).stderr
    assert f"packjob: {folder}setup.cfg: " in message
    assert "Save it as UTF-8" in message


def test_a_uv_lock_that_is_behind_its_project_is_refused(locked_by_uv):
    locked_by_uv.write({"pyproject.toml": f"{PYPROJECT}dependencies = ['six', 'rich']"})
    assert "Run `uv lock`" in locked_by_uv("lock", code=2).stderr


@pytest.mark.exhaustive
def test_a_pylock_is_obeyed(locked_by_uv, tmp_path):
    user = locked_by_uv
    uv_in(user, "export", "--frozen", "--all-extras", "-o", "pylock.toml")
    (user.folder / "uv.lock").unlink()
    assert user.prints(VERSIONS) == "3.4 1.15.0"
    assert "tomli" in user.pinned()
    assert user.rebuilt() == user.digest()


def test_a_poetry_lock_is_obeyed(plain):
    pins = {"six": "1.15.0", "idna": "3.4", "pytest": "7.0.0"}
    lock = "".join(f'[[package]]\nname = "{n}"\nversion = "{v}"\n' for n, v in pins.items())
    tables = '[tool.poetry.dependencies]\nsix = "^1.10"\nidna = "*"\n'
    tables += '[tool.poetry.group.dev.dependencies]\npytest = "*"'
    user = plain().write({"poetry.lock": lock, "pyproject.toml": tables})
    assert user.prints(VERSIONS) == "3.4 1.15.0"
    assert "pytest" not in user.pinned()


@pytest.mark.exhaustive
def test_setup_py_gives_the_dependencies_and_leaves_nothing_behind(plain):
    arguments = "name='a', py_modules=['a'], install_requires=['six==1.15.0', 'idna==3.4']"
    files = {"setup.py": f"import setuptools; setuptools.setup({arguments})", "a.py": ""}
    user = plain().write(files)
    user("lock")
    assert {p.name for p in user.folder.iterdir()} == {*files, "packjob.lock", "packjob.yaml"}
    assert user.prints(VERSIONS) == "3.4 1.15.0"


@pytest.mark.exhaustive
def test_python_version_chooses_the_python(newcomer):
    user = newcomer().write({".python-version": "3.10\r\n".encode("utf-8-sig")})
    user("lock")
    assert user.pinned("conda")["python"].startswith("3.10.")


@pytest.mark.exhaustive
def test_old_pins_get_a_python_that_has_wheels_for_them(newcomer):
    user = newcomer().write({"requirements.txt": "markupsafe==2.0.1"})
    assert "Python 3.10, because" in user("lock").stderr
    assert user.lock[0]["builds"] == []


def test_a_package_with_no_build_for_the_platform_is_named(plain):
    told = plain().write({"requirements.txt": "pywin32>=300"})("lock", code=2).stderr
    assert "requirements.txt: pywin32>=300" in told
    assert "linux/amd64" in told
