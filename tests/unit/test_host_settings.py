"""What this machine's own settings may and may not change."""

import base64
import errno
import fcntl
import json
import platform
from importlib import metadata

import httpx
import pytest

from packjob.build.lock.debian import mirrors
from packjob.build.lock.nix import outputs
from packjob.build.sandbox import bubblewrap
from packjob.errors import InputError, PackjobError
from packjob.runs import folder
from packjob.runtimes import machine
from packjob.store import web
from packjob.store.cache import Blob
from packjob.store.registry import logins
from packjob.store.registry.reference import Reference
from packjob.store.registry.session import Session
from tests import servers


@pytest.mark.parametrize("system", ["ubuntu", "rocky"])
def test_a_host_that_is_not_debian_tries_a_mirror_before_the_snapshots(monkeypatch, system):
    monkeypatch.delenv("PACKJOB_DEBIAN_MIRROR", raising=False)
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {"ID": system})
    mirror, snapshot = mirrors.roots("DATE")
    assert (mirror.endswith("debian.org/debian"), snapshot.endswith("/DATE")) == (True, True)


def test_uv_stays_at_one_minor_version():
    assert "uv<0.14,>=0.13" in metadata.requires("packjob")


def test_a_shells_compiler_seed_does_not_depend_on_nixs_version():
    one, other = ({"NIX_CFLAGS_COMPILE": f"-frandom-seed={seed} -O2"} for seed in ("a1b2", "c3d4"))
    assert outputs._unseeded(one) == outputs._unseeded(other)
    assert outputs._unseeded(one)["NIX_CFLAGS_COMPILE"].endswith(" -O2")


def test_the_ca_bundle_is_bound_from_the_cache(cache, tmp_path, monkeypatch):
    (bundle := tmp_path / "elsewhere.pem").write_text("certificates")
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    (bind,) = machine.ca_bundle(cache)
    assert (bind.source.is_relative_to(cache.root), bind.source.read_text()) == (
        True,
        "certificates",
    )


def test_a_file_system_without_locks_is_named(cache, tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    with pytest.raises(PackjobError, match=f"{cache.root} .* PACKJOB_CACHE"), cache.in_use():
        pass
    with pytest.raises(PackjobError, match="without locks"), folder.lock(tmp_path):
        pass


@pytest.mark.parametrize(("setting", "is_named"), [("1", True), ("0", False)])
def test_apparmors_restriction_is_named(tmp_path, monkeypatch, setting, is_named):
    (path := tmp_path / bubblewrap._APPARMOR.name).write_text(f"{setting}\n")
    monkeypatch.setattr(bubblewrap, "_APPARMOR", path)
    assert (
        "kernel.apparmor_restrict_unprivileged_userns=0" in bubblewrap.how_to_allow()
    ) == is_named


@pytest.fixture
def proxies(monkeypatch):
    def use(**variables):
        for kind in ("http", "https", "all", "no"):
            for name in (f"{kind}_proxy", f"{kind}_proxy".upper()):
                monkeypatch.delenv(name, raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return use


@pytest.mark.parametrize("others", ["[::1]", "fd00::/8", "::1,*.example.org, 10.0.0.0/8"])
def test_no_proxy_may_hold_what_people_write_there(proxies, others):
    with servers.closed_port() as port, servers.files({"/a": b"direct"}) as server:
        proxies(http_proxy=f"127.0.0.1:{port}", no_proxy=f"{others},127.0.0.1")
        assert web.client().get(f"{server.url}/a").content == b"direct"


def test_a_proxy_is_used(proxies):
    with servers.serving(lambda request: (200, request.path.encode())) as proxy:
        proxies(http_proxy=proxy.host)
        assert web.client().get("http://lab.invalid/a").text == "http://lab.invalid/a"


@pytest.mark.parametrize("scheme", ["socks", "socks5", "socks5h"])
def test_a_socks_proxy_is_tried(proxies, scheme):
    with servers.closed_port() as port:
        proxies(all_proxy=f"{scheme}://127.0.0.1:{port}")
        with pytest.raises(httpx.ConnectError, match="refused"):
            web.client().get("http://lab.invalid/")


def test_a_proxy_that_cannot_be_used_is_named_without_its_login(proxies):
    proxies(http_proxy="ftp://alex:hunter2@127.0.0.1")
    with pytest.raises(InputError, match=r"http_proxy or all_proxy: ftp://127"):
        web.client().get("http://lab.invalid/")


@pytest.mark.parametrize(("status", "is_there"), [(200, True), (404, False)])
def test_a_registry_that_refuses_head_is_asked_by_get(status, is_there):
    def answer(request):
        return (401 if request.method == "HEAD" else status), b""

    with servers.serving(answer) as server:
        session = Session(Reference.parse(f"{server.host}/base", "base"), "pull")
        assert session.has(Blob("0" * 64, 1)) == is_there


@pytest.mark.parametrize(
    "file",
    [
        "runtime/containers/auth.json",
        "settings/containers/auth.json",
        "home/.apptainer/docker-config.json",
        "docker/config.json",
    ],
)
def test_each_tools_login_is_found_and_the_longest_path_counts(tmp_path, monkeypatch, file):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path / "runtime"))
    users = {"r.example.org/other": "eve", "r.example.org": "any", "r.example.org/lab": "alex"}
    auths = {k: {"auth": base64.b64encode(f"{v}:pw".encode()).decode()} for k, v in users.items()}
    (path := tmp_path / file).parent.mkdir(parents=True)
    path.write_text(json.dumps({"auths": auths}))

    def user(name):
        return logins.find(Reference.parse(name, "base")).get("username")

    names = ("r.example.org/lab/a", "r.example.org/labs/a", "s.example.org/lab")
    assert list(map(user, names)) == ["alex", "any", None]
