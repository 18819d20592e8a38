"""What a source package needs in order to build, as far as its files tell."""

from types import SimpleNamespace

import pytest

from packjob.build.lock.pypi import known_tools, old_setuptools, sdist_metadata
from packjob.build.lock.sdists import wheel_builder
from packjob.build.lock.sdists.scripts import Scripts
from packjob.build.lock.sdists.siblings import Siblings
from packjob.build.lock.target import Target
from packjob.pins import Build, Environment, Package, Python
from tests import archives


def locked(packages, builds=()):
    return Environment("default", "linux/amd64", Python("3.10.1", ""), packages, builds=[*builds])


def read(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return Scripts.read(folder)


@pytest.mark.parametrize(
    "script",
    [
        "import torch.utils.cpp_extension as extension",
        "def run():\n    from torch import version",
        "try:\n    import torch\nexcept ImportError:\n    pass",
        "import importlib.util\nimportlib.util.find_spec('torch')",
        "def has(name): return find_spec(name)\nhas('torch')",
        "get_distribution('torch>=1')",
        "subprocess.call([sys.executable, '-c', 'import torch'])",
        "import torch\nasync = 1",
    ],
)
def test_a_script_may_ask_for_a_module_in_many_ways(tmp_path, script):
    assert "torch" in read(tmp_path, {"setup.py": script}).modules


def test_a_requirement_that_is_only_listed_is_not_asked_for(tmp_path):
    files = {"setup.py": "import os\nsetup(install_requires=['torch'])", "lib.py": "import torch"}
    assert read(tmp_path, files).modules == set()


def test_own_modules_are_followed_as_far_as_importing_them_goes(tmp_path):
    files = {
        "setup.py": "import steps\nfrom lib import VERSION",
        "steps.py": "def compile():\n    import numpy",
        "lib/__init__.py": "from . import core\ndef plot():\n    import matplotlib",
        "lib/core.py": "try:\n    import six\nexcept ImportError:\n    pass",
        "lib/fast.pyx": "from scipy.linalg cimport blas",
    }
    found = read(tmp_path, files)
    assert (found.modules, found.required) == ({"numpy", "six", "Cython", "scipy"}, {"numpy"})


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("yaml", "pyyaml"),
        ("Cython", "cython"),
        ("cv2", "opencv-python-headless"),
        ("PIL", "pillow"),
    ],
)
def test_a_module_is_found_under_its_packages_name(module, name):
    assert known_tools.providers(module, ["six", name]) == [name]


@pytest.mark.parametrize(
    ("text", "python", "limits"),
    [
        ("import pkg_resources", "3.12.1", ["setuptools<81"]),
        ("setup(use_2to3=True)", "3.10.1", ["setuptools<58"]),
        ("setup(use_2to3=True)", "3.12.1", []),
        ("ImportError: cannot import name 'Feature'", "3.8.1", ["setuptools<46"]),
        ("from setuptools import setup", "3.8.1", []),
    ],
)
def test_setuptools_is_held_back_where_this_python_allows(text, python, limits):
    assert known_tools.limits(text, python) == limits


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"PKG-INFO": "Name: a\nRequires-Dist: six>1\n"}, ["six>1"]),
        ({"a.egg-info/requires.txt": "six\n\n[x]\nidna"}, ["six", 'idna; extra == "x"']),
        ({"src/a.egg-info/SOURCES.txt": "", "setup.py": "install_requires=[]"}, []),
        ({"setup.py": "setup(name='a')"}, []),
        ({"setup.py": "setup(install_requires=computed())"}, None),
    ],
)
def test_an_archive_tells_its_requirements_or_that_it_cannot(tmp_path, files, expected):
    (archive := tmp_path / "a.tar.gz").write_bytes(archives.sdist("a", files))
    assert sdist_metadata.requirements(archive) == expected


@pytest.fixture
def siblings(cache):
    requirements = {
        "torch": ["kit[blas]", "colorama; os_name == 'nt'", "numpy", "pytest; extra == 'test'"],
        "kit": ["blas; extra == 'blas'", "torch"],
        **{name: [] for name in ("blas", "colorama", "pytest", "setuptools")},
    }
    blobs = {n: cache.add([archives.wheel(n, {}, requires=r)]) for n, r in requirements.items()}
    packages = [Package("pypi", n, "1.0", f"{n}.whl", blob.sha256) for n, blob in blobs.items()]
    sources = SimpleNamespace(locked=locked(packages), cache=cache, fetch=list)
    return Siblings(sources, Target("linux/amd64", "2.40", "3.10.1"), {"numpy": "1.26"})


def test_a_used_package_brings_the_dependencies_that_apply(siblings):
    assert siblings.closure(["torch"]) == {"torch", "kit", "blas", "numpy"}


def test_a_declared_tool_is_the_locked_package_if_that_fits(siblings):
    declared = ["numpy", "numpy>=2", "torch>=2", "setuptools", "kit; os_name == 'nt'", "cython"]
    assert list(map(siblings.meeting, declared)) == ["numpy", None, "torch", None, None, None]


def test_only_the_pins_of_used_packages_cause_a_new_build():
    source, build = (
        Package("pypi", "a", "1", "a.tar.gz", "0" * 64),
        Build("a", "", False, [], ["b"]),
    )

    def key(**versions):
        wheels = [Package("pypi", n, v, f"{n}.whl", v * 64) for n, v in versions.items()]
        return wheel_builder.key(locked([source, *wheels], [build]), source, build)

    assert key(b="1", c="1") == key(b="1", c="2") != key(b="2", c="1")


def test_only_new_metadata_is_tidied_away(tmp_path):
    (tmp_path / "lib/old.egg-info").mkdir(parents=True)
    with old_setuptools.tidying(tmp_path, ["six", "-e ./lib[extra]"]):
        (tmp_path / "lib/src/new.egg-info").mkdir(parents=True)
    assert [path.name for path in tmp_path.rglob("*.egg-info")] == ["old.egg-info"]
