"""Debian's files from a mirror or the snapshot archive. A server on loopback stands in for both."""

import re
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from packjob.build.lock.debian import mirrors
from packjob.store import web
from tests import servers


@pytest.fixture
def copy_of_debian():
    """Serves what the real mirror has, under any date, after `change` has had its way."""
    mirror = mirrors.roots(datetime.now(UTC).strftime(mirrors.STAMP))[0]

    @contextmanager
    def serve(change=lambda _path, content: content):
        def answer(request):
            path = re.sub(r"^/\d{8}T\d{6}Z", "", request.path)
            response = web.with_retries(lambda: web.client().get(mirror + path))
            return response.status_code, change(path, response.content)

        with servers.serving(answer) as server:
            yield server

    return serve


@pytest.mark.exhaustive
def test_an_old_lock_builds_from_the_snapshot_archive(plain, copy_of_debian, tmp_path):
    user = plain()
    with servers.files({}) as emptied, copy_of_debian() as snapshots:
        later = user.setting(PACKJOB_DEBIAN_MIRROR=emptied.url, PACKJOB_CACHE=tmp_path)
        digest = later.setting(PACKJOB_DEBIAN_SNAPSHOT=snapshots.url).digest("--locked")
    assert digest == user.digest()
    (date,) = {request.path.split("/")[1] for request in snapshots.requests}
    assert f'"snapshot": "{date}"' in (user.folder / "packjob.lock").read_text()


@pytest.mark.parametrize(
    ("file", "message"),
    [("InRelease", "does not carry Debian's signature"), ("Packages.xz", "hash mismatch")],
)
def test_an_index_that_was_tampered_with_is_refused(
    newcomer, copy_of_debian, tmp_path, file, message
):
    def tamper(path, content):
        return content.replace(b"Debian", b"Devian") + b"\0" if path.endswith(file) else content

    user = newcomer().setting(PACKJOB_CACHE=tmp_path)
    with copy_of_debian(tamper) as mirror:
        assert message in user.setting(PACKJOB_DEBIAN_MIRROR=mirror.url)("lock", code=1).stderr
    assert list(user.folder.iterdir()) == []
