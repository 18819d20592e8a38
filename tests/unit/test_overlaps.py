"""Two wheels that have different files at one path."""

import io
import tarfile

import pytest

from packjob import progress
from packjob.build.image import builder
from packjob.build.lock.sources import Sources
from packjob.errors import InputError
from packjob.pins import Environment, Package, Python
from tests import archives

PYTHON = Python("3.12.1", "lib/python3.12/site-packages")
NAMESPACE = "# A namespace.\n__path__ = __import__('pkgutil').extend_path(__path__, __name__)\n"


@pytest.fixture
def install(cache, monkeypatch):
    """Builds wheels, given by name, and gives the files that the image has in site-packages."""
    monkeypatch.setattr(builder.Compiler, "extend", lambda _, entries: entries)

    def build(wheels, requires=None, layer_format=2, cuda=None):
        packages = []
        for name, files in wheels.items():
            wheel = archives.wheel(name, files, requires=(requires or {}).get(name, ()))
            packages.append(Package("pypi", name, "1.0", f"{name}.whl", cache.add([wheel]).sha256))
        locked = Environment(
            "a", "linux/amd64", PYTHON, packages, cuda=cuda, layer_format=layer_format
        )
        with progress.reporting(progress.StderrReporter()):
            layers = builder.layers(Sources(None, locked, cache))
        found = {}
        for layer in layers:
            with tarfile.open(fileobj=io.BytesIO(b"".join(cache.read(layer.blob)))) as tar:
                found |= {m.name: tar.extractfile(m).read().decode() for m in tar if m.isreg()}
        return {path.partition("site-packages/")[2]: text for path, text in found.items()}

    return build


def code(files):
    return {path: text for path, text in files.items() if ".dist-info/" not in path}


def test_the_fullest_of_a_family_is_installed_whole_and_the_others_keep_their_metadata(
    install, capsys
):
    contrib = {"cv2/__init__.py": "contrib", "cv2/extra.py": ""}
    found = install(
        {
            "opencv-python-headless": {
                "cv2/__init__.py": "a",
                "cv2/new.py": "",
                "cv.libs/z.so": "",
            },
            "opencv-contrib-python": contrib,
            "opencv-python": {"cv2/__init__.py": "b"},
        }
    )
    assert code(found) == contrib
    assert "opencv-python-headless-1.0.dist-info/METADATA" in found
    assert "cv2 comes from opencv-contrib-python 1.0" in capsys.readouterr().err


def test_a_wheels_layer_is_built_again_when_another_takes_over_its_files(install):
    plain = {"onnxruntime": {"onnxruntime/a.py": "cpu", "onnxruntime/b.py": ""}}
    assert code(install(plain)) == plain["onnxruntime"]
    assert code(install(plain | {"onnxruntime-gpu": {"onnxruntime/a.py": "gpu"}})) == {
        "onnxruntime/a.py": "gpu"
    }


def test_of_two_builds_of_one_package_the_larger_is_installed(install):
    cpu = {f"net/{name}.py": "" for name in "abcde"} | {"net/core.so": "cpu"}
    gpu = {f"net/{name}.py": "" for name in "abcd"} | {"net/core.so": "cpu and gpu"}
    assert code(install({"net": cpu, "net-cu101": gpu})) == gpu


@pytest.mark.parametrize("path", ["tests/__init__.py", "LICENSE", "a/b.pyi", "examples/a.py"])
def test_an_overlap_outside_the_code_is_left_alone(install, capsys, path):
    found = install({"one": {path: "a = 1", "one.py": ""}, "two": {path: "a = 2", "two.py": ""}})
    assert set(code(found)) == {path, "one.py", "two.py"}
    assert "comes from" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("less", "more"), [("", NAMESPACE), (NAMESPACE, "import os"), ('"""A."""', "a = 1")]
)
@pytest.mark.parametrize("names", [("one", "two"), ("two", "one")])
def test_the_init_file_that_does_more_is_kept(install, names, less, more):
    wheels = {names[0]: {"space/__init__.py": less}, names[1]: {"space/__init__.py": more}}
    assert code(install(wheels)) == {"space/__init__.py": more}


@pytest.mark.parametrize(("upper", "lower"), [("one", "two"), ("two", "one")])
def test_a_wheel_may_replace_a_file_of_one_that_it_depends_on(install, upper, lower):
    wheels = {upper: {"a.py": "upper"}, "between": {}, lower: {"a.py": "lower", "b.py": ""}}
    requires = {upper: ["Between>=1"], "between": [lower]}
    assert code(install(wheels, requires)) == {"a.py": "upper", "b.py": ""}


@pytest.mark.parametrize("cuda", ["11", "12"])
def test_nvidias_libraries_for_two_cudas_are_both_installed_and_the_locks_wins(install, cuda):
    wheels = {
        f"nvidia-fft-cu{v}": {"nvidia/libw.so.1": v, f"nvidia/libfft.so.{v}": ""}
        for v in ("11", "12")
    }
    found = code(install(wheels, cuda=f"{cuda}.1"))
    assert found == {"nvidia/libw.so.1": cuda, "nvidia/libfft.so.11": "", "nvidia/libfft.so.12": ""}


def test_a_real_conflict_is_refused_unless_the_lock_is_older_than_the_rule(install):
    wheels = {
        "one": {"token/__init__.py": "a = 1", "token/b.py": "same"},
        "two": {"two-1.0.data/purelib/token/__init__.py": "a = 2", "token/b.py": "same"},
    }
    with pytest.raises(InputError, match=r"one 1.0 and two 1.0 both install token/__init__.py, "):
        install(wheels)
    assert "token/__init__.py" in install(wheels, layer_format=1)
