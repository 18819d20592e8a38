"""Debian's packages work, though their install scripts never ran."""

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
def test_one_line_makes_torch_compile_work(cloner):
    user = cloner("examples/convnet").write({"packjob.yaml": "environment: {system: [g++]}"})
    code = "import torch; print(int(torch.compile(lambda x: (x * 2).sum())(torch.ones(21))))"
    assert user.prints(code) == "42"


def test_a_misspelt_package_gets_a_suggestion(plain):
    assert 'The nearest is "ffmpeg"' in plain(system=["ffmepg"])("lock", code=2).stderr
