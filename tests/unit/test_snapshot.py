import os
import tarfile
import time

import pytest

from packjob.errors import InputError
from packjob.store import input_archives, snapshot

KEY = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nabc\n"


def names(folder, inputs=()):
    return [member.name for member in snapshot.select(folder, inputs) if not member.path.is_dir()]


def test_environments_runs_and_secrets_stay_behind(write):
    left_out = ["any/pyvenv.cfg", "any/lib.py", "c/conda-meta/x", "packjob-runs/x", ".git/HEAD"]
    secrets = {".env": "", "conf/.env.local": "", "deploy": KEY, "me.p12": ""}
    kept = {"env/cartpole.py": "", "keys.py": f"HEADER = {KEY!r}", "train.py": ""}
    assert names(write(dict.fromkeys(left_out, "") | secrets | kept)) == list(kept)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ignore_files_apply_as_in_git_and_packjobs_has_the_last_word(write, encoding):
    files = dict.fromkeys(["a.log", "keep.log", "data/x", "sub/data", "sub/b.tmp", "c.tmp"], "")
    files[".gitignore"] = "*.log\r\n/data/\r\nbuild\\\r\n".encode(encoding)
    files[".packjobignore"] = "!keep.log\n.*ignore\n"
    files["sub/.gitignore"] = "*.tmp"
    assert names(write(files)) == ["c.tmp", "keep.log", "sub/data"]


def test_the_repository_around_a_project_has_its_say(write):
    top = write({".git/HEAD": "", ".gitignore": "*.pt", "exp/a.pt": "", "exp/a.py": ""})
    assert names(top / "exp") == ["a.py"]


def test_too_much_code_is_refused_with_the_largest_files_named(write):
    folder = write({"train.py": "", "data/images.bin": ""})
    os.truncate(folder / "data/images.bin", 5 << 30)
    with pytest.raises(
        InputError, match=r"(?s)100 MiB.*5\.0 GiB  data/images\.bin.*inputs.*mounts"
    ):
        names(folder)
    assert names(folder, ["data"]) == ["train.py"]


def test_only_content_shapes_a_snapshot(write, cache):
    folder = write({"train.py": "a"})
    first = snapshot.code(cache, folder, [])
    os.utime(folder / "train.py", (1, 1))
    (folder / "train.py").chmod(0o600)
    assert snapshot.code(cache, folder, []) == first
    assert snapshot.code(cache, write({"train.py": "b"}), []) != first


def test_an_input_follows_links_and_no_ignore_file(write, cache):
    folder = write({".gitignore": "data", "real/x": "content"})
    (folder / "data").symlink_to("real")
    with tarfile.open(cache.path(input_archives.pack(cache, folder, "data", "here").sha256)) as tar:
        assert tar.extractfile("data/x").read() == b"content"


def test_a_missing_or_looping_input_is_refused(write, cache):
    folder = write({"data/x": ""})
    (folder / "data/loop").symlink_to(".")
    with pytest.raises(InputError, match="a loop"):
        input_archives.pack(cache, folder, "data", "here")
    with pytest.raises(InputError, match=r"here: .*date does not exist"):
        input_archives.pack(cache, folder, "date", "here")


def test_an_input_is_read_again_only_when_it_has_changed(write, cache, reported):
    file = write({"data/x": "first"}) / "data/x"

    def packed():
        time.sleep(0.05)
        blob = input_archives.pack(cache, file.parents[1], "data", "here")
        return blob, "Packing" in reported.readouterr().err

    first, _ = packed()
    assert packed() == (first, False)
    before = file.stat()
    file.write_text("other")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert packed()[0] != first


def test_a_token_file_is_an_input_only_if_it_is_named_itself(write, cache):
    def packed(path):
        with tarfile.open(cache.path(input_archives.pack(cache, folder, path, "").sha256)) as tar:
            return tar.getnames()

    folder = write({"data/rows.csv": "", "data/kaggle.json": ""})
    assert packed("data") == ["data", "data/rows.csv"]
    assert packed("data/kaggle.json") == ["data/kaggle.json"]
