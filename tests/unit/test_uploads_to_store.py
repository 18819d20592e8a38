"""Sending blobs to a store on this machine, with the real script."""

import random
import time
from contextlib import contextmanager

import pytest

from packjob import progress
from packjob.errors import PackjobError
from packjob.store.cache import Cache
from packjob.submission import early_upload
from packjob.transport import process
from packjob.transport.store import Store

CONTENT = random.Random(0).randbytes(3 << 20)


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture
def store(tmp_path):
    return Store("lab", str(tmp_path / "store"), process.spawn)


class Counter:
    def __init__(self):
        self.sent = 0

    def message(self, text):
        pass

    @contextmanager
    def transfers(self):
        def track(name, chunks, total):
            for chunk in chunks:
                self.sent += len(chunk)
                yield chunk

        yield track


@pytest.mark.parametrize(
    ("arrived", "sent"),
    [(CONTENT[:1500000], len(CONTENT) - 1500000), (b"x", 2 * len(CONTENT) - 1)],
    ids=["whole", "damaged"],
)
def test_a_cut_upload_resumes(store, cache, tmp_path, arrived, sent):
    blob = cache.add([CONTENT])
    with pytest.raises(PackjobError, match="cut short"):
        store.put(blob, 0, lambda _: [arrived])
    assert store.missing([blob]) == {blob: len(arrived)}
    with progress.reporting(counter := Counter()):
        store.upload_missing([blob], cache, tmp_path)
    assert counter.sent == sent
    assert [path.read_bytes() for path in (tmp_path / "store/blobs").iterdir()] == [CONTENT]


def test_an_upload_that_another_has_overtaken_leaves_the_blob_whole(store, cache, tmp_path):
    blob = cache.add([CONTENT])
    store.put(blob, 0, lambda _: [CONTENT])
    store.put(blob, 1000, lambda start: [CONTENT[start:]])
    assert [path.read_bytes() for path in (tmp_path / "store/blobs").iterdir()] == [CONTENT]


def test_a_layer_is_sent_while_the_build_goes_on(store, cache):
    blob, deadline = cache.add([CONTENT]), time.monotonic() + 30
    with early_upload.sending(store, cache) as building:
        building.on_layers([blob])
        while store.missing([blob]):
            assert time.monotonic() < deadline
