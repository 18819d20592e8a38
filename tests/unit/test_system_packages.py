"""How `lock` chooses Debian's packages, from an index that is made on the spot."""

from dataclasses import replace

import pytest

from packjob import progress
from packjob.build.lock import environment_spec
from packjob.build.lock.debian import release, selection, system
from packjob.build.lock.debian.index import Index
from packjob.pins import Debian, Environment, Package, Python
from packjob.spec.project import Project
from tests import archives

PYTHON = Python("3.12.1", "lib/python3.12/site-packages")
BASE = system.definition()
DEPENDS = dict.fromkeys([*BASE.packages, *BASE.usual, *BASE.parts, *BASE.toolchain], "") | {
    **dict.fromkeys(["libglx-mesa0", "libglib2.0-0t64", "libsm6", "libpq5", "libxcb-util1"], ""),
    **dict.fromkeys(["libhuge1", "libamdhip64-5", "libmagic1t64", "libsndfile1", "libpq-dev"], ""),
    **dict.fromkeys(["gcc", "libc6-dev", "wget", "perl", "libusb-1.0-0", "graphviz"], ""),
    "libgl1": "libglx-mesa0",
    "git": "perl",
}


def index(version):
    entries = (
        f"Package: {name}\nVersion: {version}\nFilename: {name}.deb\nSHA256: {'0' * 64}\n"
        f"Installed-Size: {1 << 20 if name == 'libhuge1' else 1}\n"
        + (f"Depends: {depends}\n" if depends else "")
        for name, depends in DEPENDS.items()
    )
    return Index("\n".join(entries).encode())


@pytest.fixture
def fetched():
    return []


@pytest.fixture
def lock(cache, write, monkeypatch, fetched):
    def choose(*packages, files=None, named=(), previous=None, version="1"):
        monkeypatch.setattr(release, "load", lambda *_: (Debian("trixie", "now"), index(version)))
        keys = {"packjob.yaml": f"environment: {{system: [{', '.join(named)}]}}"}
        spec = environment_spec.gather(Project.load(write(keys | (files or {}))))
        locked = Environment("default", "linux/amd64", PYTHON, list(packages), layer_format=2)
        with progress.reporting(progress.StderrReporter()):
            return selection.add_to(spec, locked, previous, cache, fetched.extend)

    return choose


@pytest.fixture
def wheel(cache):
    def pin(name, files=None, tag="manylinux2014_x86_64"):
        sha256 = cache.add([archives.wheel(name, files or {})]).sha256
        return Package("pypi", name, "1.0", f"{name}-1.0-py3-none-{tag}.whl", sha256)

    return pin


def test_the_libraries_that_no_wheel_carries_are_added_and_said(lock, wheel, capsys):
    needed = ["libc.so.6", "libGL.so.1", "libgthread-2.0.so.0", "libusb-1.0.so.0", "libSM.so.6"]
    viewer = wheel("viewer", {"viewer/core.abi3.so": archives.library(needed, padding=3 << 20)})
    locked = lock(viewer, wheel("other", {"other.libs/libSM.so.6": archives.library()}))
    assert (
        locked.debian.found == locked.debian.extra == ["libgl1", "libglib2.0-0t64", "libusb-1.0-0"]
    )
    assert (
        capsys.readouterr().err
        == "  added from Debian: libgl1, libglib2.0-0t64, libusb-1.0-0 for viewer\n"
    )


def test_drivers_plugins_and_large_or_unknown_libraries_add_nothing(lock, wheel):
    needed = ["libcuda.so.1", "libamdhip64.so.5", "libhuge.so.1", "libunknown.so.3"]
    files = {
        "qt/core.so": archives.library(needed),
        "qt/damaged.so": archives.library(["libGL.so.1"])[:100],
        "qt/plugins/sqldrivers/libqsqlpsql.so": archives.library(["libpq.so.5"]),
        "qt/plugins/platforms/libqxcb.so": archives.library(["libxcb-util.so.1"]),
    }
    assert lock(wheel("qt", files)).debian.found == ["libxcb-util1"]


def test_a_conda_package_gets_only_the_desktops_libraries(lock, cache):
    archive = archives.conda({"lib/libqt.so.5": archives.library(["libGL.so.1", "libpq.so.5"])})
    package = Package(
        "conda", "qt", "5", "conda-forge/linux-64/qt.conda", cache.add([archive]).sha256
    )
    assert lock(package).debian.found == ["libgl1"]


def test_only_wheels_that_may_need_a_library_are_fetched_and_only_once(lock, wheel, fetched):
    wheels = [wheel("torch"), wheel("nvidia-cublas-cu12"), wheel("six", tag="any"), wheel("viewer")]
    lock(*wheels)
    lock(*wheels)
    assert [package.name for package in fetched] == ["viewer"]


def test_the_table_covers_what_headers_do_not_show(lock, wheel):
    source = Package("pypi", "psycopg2", "2", "psycopg2-2.tar.gz", "0" * 64)
    packages = [wheel("python-magic", tag="any"), wheel("triton"), wheel("cffi"), source]
    assert lock(*packages, wheel("soundfile")).debian.found == ["g++", "libmagic1t64", "libpq-dev"]
    assert lock(wheel("soundfile", tag="any")).debian.found == ["libsndfile1"]


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("a.py", "ffi.set_source('_a', source)", ["gcc", "libc6-dev"]),
        ("lib/a.py", "model = torch.compile(model)", ["g++"]),
        ("a.py", "    # model = torch.compile(model)", []),
        ("a.py", "os.system(f'wget {url}')", ["wget"]),
        ("a.py", "subprocess.run(\n    ['wget', url])", ["wget"]),
        ("a.py", "print('wget the data first')", []),
        ("a.py", "ctypes.CDLL('libGL.so.1')", ["libgl1"]),
        ("get.sh", "cd data && wget -q $URL", ["wget"]),
        ("get.sh", "echo try wget or so", []),
        ("README.md", "wget -q $URL", []),
    ],
)
def test_what_the_projects_code_uses_is_added(lock, name, text, found):
    assert lock(files={name: text}).debian.found == found


def test_a_package_that_the_project_names_comes_with_all_that_it_depends_on(lock, wheel):
    viewer = wheel("viewer", {"viewer.so": archives.library(["libGL.so.1"])})
    debian = lock(viewer, named=["libgl1", "git"]).debian
    assert (debian.found, debian.extra) == ([], ["git", "libgl1", "libglx-mesa0", "perl"])
    assert "perl" not in [package.name for package in lock().packages]


def test_the_pins_are_kept_until_the_needs_or_the_layer_format_change(lock, wheel):
    def versions(*packages, previous):
        return {p.version for p in lock(*packages, previous=previous, version="2").of("debian")}

    first = lock(magic := wheel("python-magic", tag="any"))
    assert versions(magic, wheel("six", tag="any"), previous=first) == {"1"}
    assert versions(magic, wheel("pydot", tag="any"), previous=first) == {"2"}
    assert versions(magic, previous=replace(first, layer_format=1)) == {"2"}
