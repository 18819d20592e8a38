import hashlib

import pytest

from packjob.build.lock import package_files
from packjob.build.lock.debian import mirrors
from packjob.build.lock.debian.index import Index
from packjob.errors import PackjobError
from packjob.pins import Debian, Package
from packjob.progress import Meter
from packjob.store import oci
from packjob.store.downloads import download
from packjob.store.registry.pull import pull
from packjob.store.registry.reference import Reference
from tests import servers

SHA256 = hashlib.sha256(b"right").hexdigest()
PACKAGE = Package("debian", "a", "1", "pool/a.deb", SHA256)


def test_a_file_with_another_hash_is_refused_and_not_kept(cache):
    with (
        servers.files({"/a": b"wrong"}) as server,
        pytest.raises(PackjobError, match=f"a.whl: hash mismatch.*{SHA256}"),
    ):
        download(cache, "a.whl", [f"{server.url}/a"], SHA256, Meter())
    assert [path for path in cache.root.rglob("*") if path.is_file()] == []


def test_a_busy_server_and_a_cut_transfer_are_tried_again(cache):
    answers = iter([(503, b""), (200, b"ri", {"Content-Length": 5}), (200, b"right")])
    with servers.serving(lambda _: next(answers)) as server:
        download(cache, "a", [server.url], SHA256, Meter())
    assert cache.path(SHA256).read_bytes() == b"right"


def test_a_failure_names_each_address_but_no_password(cache):
    with servers.files({}) as server, pytest.raises(PackjobError) as failure:
        download(cache, "a", [f"http://me:hunter2@{server.host}/a"], SHA256, Meter())
    assert f"{server.url}/a: 404" in str(failure.value)
    assert "hunter2" not in str(failure.value)


def test_a_file_that_rotted_in_the_cache_is_fetched_again(cache):
    cache.path(cache.add([b"right"]).sha256).write_bytes(b"rotte")
    with servers.files({"/": b"right"}) as server:
        package_files.fetch(cache, [PACKAGE], lambda _: {PACKAGE: [server.url]})
    assert cache.path(SHA256).read_bytes() == b"right"


def test_what_the_mirror_has_dropped_comes_from_the_snapshot_archive(cache, monkeypatch):
    debian = Debian("trixie", "20260101T000000Z")
    with servers.files({"/old/20260101T000000Z/pool/a.deb": b"right"}) as server:
        monkeypatch.setenv("PACKJOB_DEBIAN_MIRROR", f"{server.url}/mirror/")
        monkeypatch.setenv("PACKJOB_DEBIAN_SNAPSHOT", f"{server.url}/old")
        package_files.fetch(cache, [PACKAGE], lambda packages: mirrors.locate(packages, debian))
    assert server.requests[0].path == "/mirror/pool/a.deb"
    assert cache.is_intact(SHA256)


def test_debians_own_mirror_is_picked_from_apts_sources():
    targets = (
        "bookworm main https://vendor.example.org/apt/\n"
        "bookworm-security main http://mirror.example.org/debian-security/\n"
        "bookworm main http://mirror.example.org/debian/\n"
    )
    assert mirrors.mirror_among(targets, "bookworm") == "http://mirror.example.org/debian/"
    assert mirrors.mirror_among(targets, "trixie") is None


def test_a_closure_follows_alternatives_and_virtual_names():
    relations = {
        "app": "Pre-Depends: libc (>= 2)\nDepends: gone | awk, python3:any, debconf",
        "libc": "Depends: app",
        "mawk": "Provides: awk",
        **dict.fromkeys(["python3", "debconf", "unused"], "Section: misc"),
    }
    entries = (
        f"Package: {name}\nVersion: 1\n{lines}\nFilename: {name}.deb\nSHA256: {SHA256}\n"
        for name, lines in relations.items()
    )
    closure = Index("\n".join(entries).encode()).closure(["app"], without=["debconf"])
    assert [package.name for package in closure] == ["app", "libc", "mawk", "python3"]


def test_a_download_cut_short_says_so_and_a_retry_asks_only_for_the_rest(cache):
    answers = iter([(200, b"ri", {"Content-Length": 5}), *[(206, b"", {"Content-Length": 3})] * 4])
    with servers.serving(lambda _: next(answers, (206, b"ght"))) as server:
        with pytest.raises(PackjobError, match="the download was cut short"):
            download(cache, "a", [server.url], SHA256, Meter())
        download(cache, "a", [server.url], SHA256, Meter())
    assert server.requests[-1].headers["Range"] == "bytes=2-"
    assert cache.path(SHA256).read_bytes() == b"right"


def test_what_a_registry_holds_besides_images_is_refused(cache):
    chart = cache.add([b'{"name": "a chart"}'])
    manifest = oci.encode({"config": oci.descriptor(oci.MANIFEST, chart), "layers": []})
    with (
        servers.serving(lambda _: (200, manifest)) as server,
        pytest.raises(PackjobError, match="is not an image"),
    ):
        pull(cache, Reference.parse(f"{server.host}/chart:1", "base"), "linux/amd64")
