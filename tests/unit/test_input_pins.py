"""The pins of inputs in the lock."""

import pytest

from packjob.build.lock import lockfile
from packjob.build.lock.inputs import pinning
from packjob.errors import InputError
from packjob.pins import PinnedInput
from packjob.runs.gc import collect

HASH, COMMIT, ADDRESS = "1" * 64, "2" * 40, "https://example.org/a.csv"


def test_gc_keeps_the_files_that_a_lock_pins(cache, tmp_path):
    pinned, other = cache.add([b"pinned"]), cache.add([b"other"])
    lockfile.save_inputs(tmp_path, [PinnedInput(ADDRESS, None, {"a.csv": pinned.sha256})])
    collect.remove_unused(cache, [], [tmp_path], dry_run=False)
    assert (cache.has(pinned), cache.has(other)) == (True, False)


def test_only_pruning_drops_the_pin_of_another_input(cache, tmp_path):
    pins = [
        PinnedInput("hf://a/b", COMMIT, {"c": HASH}),
        PinnedInput(ADDRESS, None, {"a.csv": HASH}),
    ]
    lockfile.save_inputs(tmp_path, pins)
    assert pinning.ensure(tmp_path, [ADDRESS, "data"], cache) == pins[1:]
    assert lockfile.read_inputs(tmp_path) == pins
    pinning.ensure(tmp_path, [ADDRESS], cache, prune=True)
    assert lockfile.read_inputs(tmp_path) == pins[1:]


@pytest.mark.parametrize(
    "pinned",
    [
        PinnedInput("hf://", COMMIT, {"c": HASH}),
        PinnedInput("hf://a/b", None, {"c": HASH}),
        PinnedInput("hf://a/b", COMMIT, {}),
        PinnedInput("hf://a/b", COMMIT, {"c/../../d": HASH}),
        PinnedInput(f"hf://a/b@{'3' * 40}", COMMIT, {"c": HASH}),
        PinnedInput(ADDRESS, None, {"other.csv": HASH}),
    ],
)
def test_a_pin_that_was_edited_is_refused(tmp_path, pinned):
    lockfile.save_inputs(tmp_path, [pinned])
    with pytest.raises(InputError, match="does not fit it"):
        lockfile.read_inputs(tmp_path)
