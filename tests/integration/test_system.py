"""An image has what code expects, though Debian's install scripts never ran."""

import pytest
import rattler


@pytest.fixture(scope="module")
def user(plain):
    return plain(system=["ffmpeg", "git", "g++", "libgl1"])


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("ffmpeg -v error -f lavfi -i testsrc=d=1:r=5 a.mp4 && ffprobe -v error -show_entries "
         "stream=nb_frames -of csv=p=0 a.mp4", "5"),
        ("git init -q && git -c user.name=A -c user.email=a@b commit -qm Start --allow-empty "
         "&& git log --format=%s", "Start"),
        ("printf '#include <iostream>\\nint main() { std::cout << 42; }' >a.cc && c++ a.cc "
         "&& ./a.out", "42"),
        ("python -c 'import ctypes.util as u, ctypes as c; "
         "print(c.CDLL(u.find_library(\"GL\"))._name)'", "libGL.so.1"),
    ],
    ids=["ffmpeg", "git", "g++", "libgl1"],
)  # fmt: skip
def test_a_package_works(user, script, printed):
    assert user("run", "sh", "-c", script).stdout.strip() == printed


@pytest.mark.exhaustive
def test_debians_own_clients_speak_tls(user):
    """The address is no repository, which git can learn only once TLS has verified."""
    url = rattler.Channel("conda-forge").base_url + "no-such-repository"
    told = user("run", "--env=GIT_TERMINAL_PROMPT=0", "git", "ls-remote", url, code=128)
    assert "certificate" not in told.stderr
    assert "not found" in told.stderr or "error: 40" in told.stderr


@pytest.mark.exhaustive
def test_it_builds_twice_to_one_digest(user):
    assert user.digest() == user.rebuilt()


@pytest.mark.exhaustive
def test_torch_compile_works_with_no_edit(cloner):
    code = "import torch; print(int(torch.compile(lambda x: (x * 2).sum())(torch.ones(21))))"
    assert cloner("examples/convnet").write({"fast.py": code}).prints(code) == "42"


LOGIN_NODE = {
    "getopt -o ab -- -ba": "-b -a --",
    "test $(hostname) = $(uname -n) && ps -o comm= -p $$": "bash",
    "echo 6*7 | bc | bzip2 | xz | xz -d | bunzip2 | diff - <(echo 42) && echo same": "same",
    "git init -q; git -c user.name=A -c user.email=a@b commit -qm Start --allow-empty; "
    "git log --format=%s": "Start",
    "TZ=US/Pacific date -d @0 +%H%Z": "16PST",
    'LC_ALL=en_US.UTF-8 /usr/bin/printf "%\'d\\n" 1234567': "1,234,567",
    "ldd /usr/bin/* 2>&1 | grep -c 'not found'": "0",
    "python -c 'import tkinter, pkg_resources; print(tkinter.N)'": "n",
    "pip --version | cut -c 1-3": "pip",
}


def test_the_smallest_image_has_what_a_login_node_has(plain):
    printed = plain()("run", "bash", "-c", "\n".join(LOGIN_NODE)).stdout
    assert list(map(str.strip, printed.splitlines())) == list(LOGIN_NODE.values())


@pytest.mark.exhaustive
def test_java_starts_and_gdk_pixbuf_opens_images(plain):
    user = plain(system=["default-jre-headless", "libgdk-pixbuf2.0-bin", "librsvg2-common"])
    user.write({"a.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'})
    script = (
        "gdk-pixbuf-thumbnailer a.svg b.png && gdk-pixbuf-thumbnailer b.png c.png && java --version"
    )
    assert user("run", "sh", "-c", script).stdout.startswith("openjdk")


@pytest.mark.exhaustive
def test_graphviz_has_the_plugins_that_its_own_program_would_register(plain):
    """`dot -c` also marks the image loaders of absent renderers, which nothing can ask for."""
    script = (
        "cp -r /usr/lib/*/graphviz . && mv graphviz/config6a ours && GVBINDIR=$PWD/graphviz dot -c "
        "&& sed -i '/:lasi /s/^#FAILS//' graphviz/config6a "
        "&& diff <(sort ours) <(grep -v '^#\\|^$' graphviz/config6a | sort) "
        "&& echo 'digraph { a -> b }' | dot -Tpng | head -c 4 | tail -c 3"
    )
    assert plain(system=["graphviz"])("run", "bash", "-c", script).stdout == "PNG"


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("requirements", "code", "printed"),
    [
        ("opencv-python==4.8.1.78 opencv-python-headless==4.10.0.84",
         "import cv2; print(cv2.__version__)", "4.8.1"),
        ("onnxruntime==1.14.1", "import onnxruntime as o; print(o.get_device())", "CPU"),
        ("PyQt5", "from PyQt5.QtWidgets import QApplication as A; "
         "app = A(['a', '-platform', 'offscreen']); print(app.platformName())", "offscreen"),
        ("python-magic", "import magic; print(magic.from_buffer('a text', True))", "text/plain"),
        ("cffi", "import cffi; ffi = cffi.FFI(); ffi.cdef('int abs(int);'); "
         "print(ffi.verify('#include <stdlib.h>', tmpdir='.').abs(-3))", "3"),
    ],
    ids=["opencv", "executable stack", "qt", "ctypes", "compiler"],
)  # fmt: skip
def test_a_wheel_that_needs_more_than_the_base_works_with_no_edit(
    plain, requirements, code, printed
):
    files = {"requirements.txt": requirements.replace(" ", "\n"), "main.py": code}
    assert plain().write(files)("run", "main.py").stdout.strip() == printed


def test_a_misspelt_package_gets_a_suggestion(plain):
    assert 'The nearest is "ffmpeg"' in plain(system=["ffmepg"])("lock", code=2).stderr
