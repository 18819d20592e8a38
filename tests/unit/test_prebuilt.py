"""Wheels of torch extensions, from a server on loopback that stands for their hosts."""

import hashlib
from contextlib import ExitStack
from dataclasses import replace

import pytest

from packjob.build.lock.sdists.cuda_builds import Torch
from packjob.build.lock.sdists.prebuilt import Prebuilt
from packjob.build.lock.sources import Sources
from packjob.build.lock.target import Target
from packjob.errors import InputError
from packjob.pins import Base, Environment, Package, Python
from packjob.store.cache import Cache
from tests import servers

FLASH = Package("pypi", "flash-attn", "2.5.8", "flash_attn-2.5.8.tar.gz", "0" * 64)
SCATTER = Package("pypi", "torch-scatter", "2.1.2", "torch_scatter-2.1.2.tar.gz", "0" * 64)
RELEASE = (
    "/github.com/Dao-AILab/flash-attention/releases/download/v2.5.8/"
    "flash_attn-2.5.8%2B{}-cp310-cp310-linux_x86_64.whl"
)
PYG = "torch-2.3.0%2Bcu121/torch_scatter-{0}%2Bpt23cu121-{1}-{1}-linux_x86_64.whl"


def having(torch, cuda=None, **fields):
    versions = {"torch": torch} | ({"nvidia-cuda-runtime-cu12": cuda} if cuda else {})
    packages = [Package("pypi", n, v, f"{n}-{v}-x86_64.whl", "0" * 64) for n, v in versions.items()]
    return Environment("default", "linux/amd64", Python("3.10.1", ""), packages, **fields)


@pytest.fixture
def publish(monkeypatch):
    with ExitStack() as stack:

        def start(files):
            server = stack.enter_context(servers.files(files))
            monkeypatch.setenv("PACKJOB_PREBUILT_MIRROR", server.url)
            return server

        yield start


@pytest.fixture
def pin(cache):
    target = Target("linux/amd64", "2.40", "3.10.1")
    return lambda package, locked, earlier=None: Prebuilt(
        locked, {}, target, cache, earlier
    ).instead_of(package)


@pytest.mark.parametrize(
    ("locked", "build"),
    [
        (having("2.3.1", "12.1.105"), "cu122torch2.3cxx11abiFALSE"),
        (having("2.0.1+cu117"), "cu118torch2.0cxx11abiFALSE"),
        (having("2.6.0", "12.4.127"), "cu12torch2.6cxx11abiFALSE"),
        (having("2.6.0+cu126"), "cu12torch2.6cxx11abiTRUE"),
        (having("2.8.0", "12.8.90"), "cu12torch2.8cxx11abiTRUE"),
    ],
)
def test_the_wheel_for_the_locked_torch_is_pinned(publish, pin, locked, build):
    publish({RELEASE.format(build): b"wheel"})
    found = pin(FLASH, locked)
    assert (found.version, found.sha256) == ("2.5.8", hashlib.sha256(b"wheel").hexdigest())
    assert found.file == "https:/" + RELEASE.format(build).replace("%2B", "+")


def test_a_pinned_wheel_is_kept_and_fetched_by_its_address(publish, pin, tmp_path):
    server = publish({RELEASE.format("cu12torch2.3cxx11abiFALSE"): b"wheel"})
    found = pin(FLASH, locked := having("2.3.1", "12.1.105"))
    earlier = replace(locked, packages=[*locked.packages, found])
    assert (pin(FLASH, locked, earlier), len(server.requests)) == (found, 1)
    Sources(None, earlier, other := Cache(tmp_path / "other")).fetch([found])
    assert other.is_intact(found.sha256)
    with pytest.raises(InputError, match=r"No prebuilt wheel for torch 2\.4\.0"):
        pin(FLASH, having("2.4.0", "12.1.105"), earlier)


def test_pygs_page_names_the_wheel_or_the_versions_that_it_has(publish, pin):
    links = [
        PYG.format("2.1.2", "cp39"),
        PYG.format("2.1.2", "cp310"),
        PYG.format("2.1.1", "cp310"),
    ]
    page = "".join(f'<a href="{link}">wheel</a>' for link in links).encode()
    top, locked = "/data.pyg.org/whl", having("2.3.1", "12.1.105")
    publish({f"{top}/torch-2.3.0%2Bcu121.html": page, f"{top}/{links[1]}": b"wheel"})
    assert pin(SCATTER, locked).filename.startswith("torch_scatter-2.1.2+pt23cu121-cp310")
    with pytest.raises(InputError, match=r"has 2\.1\.2, 2\.1\.1 for Python 3\.10"):
        pin(replace(SCATTER, version="2.0.9"), locked)


def test_without_a_wheel_it_is_built_only_if_it_can_be_built_whole(publish, pin):
    publish({})
    assert pin(SCATTER, having("2.3.1+cpu")) == SCATTER
    assert pin(FLASH, having("2.3.1+cu121", base=Base("devel", "", "2.35"))) == FLASH
    with pytest.raises(InputError, match=r"(?s)no nvcc.*404.*cuda-version=12\.1"):
        pin(SCATTER, having("2.3.1+cu121"))
    with pytest.raises(InputError, match="needs a CUDA build of torch"):
        pin(FLASH, having("2.3.1+cpu"))


def test_a_host_that_does_not_answer_is_tried_once(monkeypatch, pin):
    with servers.closed_port() as port:
        monkeypatch.setenv("PACKJOB_PREBUILT_MIRROR", f"http://127.0.0.1:{port}")
        with pytest.raises(InputError, match="refused") as raised:
            pin(FLASH, having("2.3.1+cu121"))
    assert str(raised.value).count("refused") == 1


def test_an_old_torch_has_cuda_within_its_wheel():
    assert Torch.of(having("1.12.1"), {}) == Torch("1.12.1", "10.2", False)
