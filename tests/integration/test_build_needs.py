"""Source packages that need more than they declare."""

import pytest

from tests import archives, repositories
from tests.integration.toys import EXTENSION, module, wheel, with_sdist

WRITE = "open('packjob_toy.py', 'w').write('SAW = %r' % {})"
SAW = "import packjob_toy; print(packjob_toy.SAW)"
TORCH = {
    "torch/__init__.py": "from . import cuda, version\n_C = None",
    "torch/cuda.py": "def is_available(): return False",
    "torch/utils/cpp_extension.py": "CUDA_HOME = None\ndef CUDAExtension(*_): pass",
}
OPTIONAL_KERNEL = f"""import os, torch
from torch.utils.cpp_extension import CUDA_HOME, CUDAExtension
if {{}} and torch.cuda.is_available() and CUDA_HOME:
    CUDAExtension('kernel', ['kernel.cu'])
{WRITE.format("torch.version.cuda")}"""


def needing(user, before, *lines, files=None):
    with_sdist(user, {"setup.py": module("packjob_toy", before)} | (files or {}))
    listed = ["-f dist", "-f wheels", "packjob-toy", *lines]
    return user.write({"requirements.txt": "\n".join(listed), "wheels/.keep": ""})


@pytest.mark.exhaustive
def test_a_build_finds_the_locked_version_of_what_it_looks_for(plain):
    before = (
        "import importlib.util as u\nfound = u.find_spec('packjob_a') and __import__('packjob_a')\n"
    )
    before += WRITE.format("(found and found.VERSION)")
    user = plain().write(
        wheel("packjob-a", "1") | wheel("packjob-a", "2") | wheel("packjob-b", "1")
    )
    assert needing(user, before, "packjob-a==1").prints(SAW) == "1"
    assert "from source\n" not in needing(user, before, "packjob-a==1", "packjob-b")("build").stderr
    assert needing(user, before, "packjob-a==2").prints(SAW) == "2"


@pytest.mark.exhaustive
def test_an_import_at_the_top_of_setup_py_locks_and_builds_from_an_empty_cache(plain, tmp_path):
    lib = archives.sdist("packjob_a", {"setup.py": module("packjob_a"), "packjob_a.py": "N = 5"})
    user = plain().write({"dist/packjob_a-1.0.tar.gz": lib})
    needing(user, f"import packjob_a\n{WRITE.format('packjob_a.N')}", "packjob-a")
    assert user.prints(SAW) == "5"
    assert user.setting(PACKJOB_CACHE=tmp_path).digest("--locked") == user.digest()


@pytest.mark.exhaustive
def test_a_repository_without_metadata_is_given_what_it_imports(plain, tmp_path):
    before = f"import six\n{WRITE.format('six.__version__')}"
    repositories.commit(tmp_path / "lib", {"setup.py": module("packjob_toy", before)})
    user = plain().write({"requirements.txt": f"git+{(tmp_path / 'lib').as_uri()}\nsix==1.15.0"})
    assert user.prints(SAW) == "1.15.0"


@pytest.mark.exhaustive
def test_a_build_finds_condas_packages(plain):
    user = needing(plain(conda=["six=1.16.0"]), f"import six\n{WRITE.format('six.__version__')}")
    assert user.prints(SAW) == "1.16.0"


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("cuda", "is_wanted", "builds"),
    [("12.1", True, False), ("12.1", False, True), (None, True, True)],
)
def test_cuda_code_is_never_left_out_for_lack_of_nvcc(plain, cuda, is_wanted, builds):
    user = plain().write(
        wheel("torch", "2.5+toy", TORCH | {"torch/version.py": f"cuda = {cuda!r}"})
    )
    needing(user, OPTIONAL_KERNEL.format(is_wanted), "torch==2.5+toy", files={"kernel.cu": ""})
    if builds:
        assert user.prints(SAW) == str(cuda)
    else:
        assert "packjob-toy 1.0 has CUDA code" in user("build", code=2).stderr


@pytest.mark.exhaustive
def test_a_package_from_the_time_of_python_2_is_converted(plain):
    setup = module("packjob_toy", "import pkg_resources").replace("])", "], use_2to3=True)")
    user = with_sdist(plain(), {"setup.py": setup, "packjob_toy.py": "SAW = unichr(65)"})
    assert user.prints(SAW) == "A"


@pytest.mark.exhaustive
def test_c_that_older_compilers_accepted_builds(plain):
    old = "int first(long *n) { char *p = n; return later(p); }\n"
    old += "later(p) char *p; { return 1; }"
    user = with_sdist(plain(), EXTENSION | {"fast.c": EXTENSION["fast.c"] + old})
    assert user.prints("import fast; print(fast.__name__)") == "fast"
