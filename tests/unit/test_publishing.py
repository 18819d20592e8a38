"""The search of outputs for secrets, and the comparison of metrics with published ones."""

import math
import pickle

import pytest

from packjob.backends.job_status import State
from packjob.errors import InputError, PackjobError
from packjob.runs.results import published
from packjob.runs.results.published import Published, Result
from packjob.runs.results.rows import Row
from packjob.store.cache import CHUNK
from packjob.submission.export import archive
from packjob.submission.export.output_secrets import SecretSearch

VALUE = b"swordfish-123456"
TOKEN = "hf_" + "aB3" * 12


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("weights", bytes(CHUNK - 5) + VALUE),
        ("long.log", b"." * (2 * CHUNK - 5) + f" {TOKEN}\n".encode()),
        ("training_args.bin", pickle.dumps({"hub_token": TOKEN})),
        (".netrc", b"machine a"),
        (VALUE.decode(), b""),
    ],
    ids=["across chunks", "late in a log", "in a pickle", "by its name", "as a name"],
)
def test_a_secret_in_an_output_is_found_and_not_repeated(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="what looks like a secret") as refusal:
        SecretSearch((VALUE,)).hashed({name: tmp_path / name})
    assert VALUE.decode() not in str(refusal.value)


def test_an_output_that_changes_after_the_search_is_not_exported(tmp_path, cache):
    (file := tmp_path / "model").write_bytes(b"harmless")
    blobs = SecretSearch((VALUE,)).hashed(sources := {"outputs/model": file})
    file.write_bytes(VALUE)
    with pytest.raises(PackjobError, match="has changed during the export"):
        archive.write(tmp_path / "run.tar", blobs, cache, sources)
    assert not (tmp_path / "run.tar").exists()


@pytest.mark.parametrize(
    ("state", "metrics", "is_same", "changed"),
    [
        ("done", {"loss": 1.0, "odd": math.nan}, True, []),
        ("done", {"loss": 1 + 1e-15, "odd": math.nan}, False, ["loss"]),
        ("failed", {"loss": 1, "new": 0}, False, ["odd", "new"]),
        ("running", {"loss": 7}, None, []),
    ],
)
def test_stored_metrics_are_compared_in_every_digit(tmp_path, state, metrics, is_same, changed):
    result = Result("u", None, 0, State.DONE, 1.5, {"loss": 1, "odd": math.nan, "none": None})
    (path := tmp_path / "results.json").write_text(Published([result]).dumps())
    found = published.compare(Published.read(path, ""), [Row("u", "r", 0, state, 9, {}, metrics)])
    assert (found.is_same, [each.metric for each in found.changes]) == (is_same, changed)
