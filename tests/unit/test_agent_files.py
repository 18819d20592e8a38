"""What the agent does with a job's files. No image is entered."""

import errno
import hashlib
import io
import itertools
import json
import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from packjob.agent import selection
from packjob.agent.errors import SetupError
from packjob.agent.protocol import WORK
from packjob.agent.records import Exit
from packjob.agent.repeat import Repeat
from packjob.agent.storage import checkpoints, outputs, workspace
from packjob.agent.task import Archive, Task
from packjob.spec.outputs import compiled, output_pattern

TASK = Task("unit", 1, [], {}, [], None, [], 64, None, 1)
LINK = "-> "


class Node:
    """A scratch space, and the files that were submitted."""

    def __init__(self, top):
        self.scratch, self.submitted = top / "scratch", top / "submitted"
        self.work, self.outputs = self.scratch / WORK, self.scratch / "results/outputs"
        for folder in (self.scratch / "notes", self.outputs, self.submitted):
            folder.mkdir(parents=True)

    def archive(self, files, **keys):
        path = self.submitted / f"{len(list(self.submitted.iterdir()))}.tar"
        with tarfile.open(path, "w") as tar:
            for name, text in files.items():
                member = tarfile.TarInfo(name)
                if text.startswith(LINK):
                    member.type, member.linkname, text = tarfile.SYMTYPE, text[len(LINK) :], ""
                member.size = len(text)
                tar.addfile(member, io.BytesIO(text.encode()))
        return Archive(
            path.name, hashlib.sha256(path.read_bytes()).hexdigest(), "the input", **keys
        )

    def make(self, *archives):
        workspace.make(replace(TASK, archives=list(archives)), self.submitted, self.scratch)

    def write(self, files):
        for name, text in files.items():
            path = self.work / name.replace("~", str(self.scratch / "home"))
            path.parent.mkdir(parents=True, exist_ok=True)
            if text.startswith(LINK):
                path.symlink_to(text[len(LINK) :])
            else:
                path.write_text(text)

    def gather(self, written, patterns=None, code=None, checkpoint=()):
        self.make(self.archive(code or {}))
        before = outputs.scan(self.scratch)
        self.write(written)
        texts = patterns and list(map(output_pattern, patterns))
        task = replace(TASK, outputs=compiled(texts), checkpoint=list(checkpoint))
        gathering = outputs.OutputCollector(
            self.scratch, task, self.outputs, self.scratch / "replaced"
        )
        gathering.run(before, self.submitted)
        return gathering

    @property
    def gathered(self):
        found = filter(Path.is_file, self.outputs.rglob("*"))
        return {str(path.relative_to(self.outputs)): path.read_text() for path in found}


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


def test_files_beside_the_working_folder_and_at_home_are_outputs_but_caches_and_logins_not(node):
    kept = {"../results/a": "_parent/results/a", "../../up": "_parent/_parent/up", "m.pt": "m.pt"}
    kept |= {f"~/{name}": f"_home/{name}" for name in (".ray/trial", ".keras/models/m", ".torch/m")}
    others = ["~/.cache/hub", "~/.netrc", "~/../tmp/x", "undeclared"]
    node.gather(dict.fromkeys([*kept, *others], "x"), ["*.pt"])
    assert node.gathered.keys() == {*kept.values()}


def test_no_two_places_share_a_name_among_the_outputs(node):
    places = ["~/m", "_home/m", "__home/m", "../m", "_parent/m", "../_parent/m", "../../m"]
    node.gather({place: place for place in places})
    assert sorted(node.gathered.values()) == sorted(places)
    assert (node.gathered["_home/m"], node.gathered["__home/m"]) == ("~/m", "_home/m")


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_each_repeat_keeps_what_it_wrote_above_the_working_folder(node, depth):
    names = ["results/x", "results/exit.json", "tmp/x", "notes/before", "home/.cache/x"]
    for number in range(2):
        repeat = Repeat(replace(TASK, repeats=2), number, node.scratch, node.submitted, False)
        assert repeat.open()
        node.write({"../" * depth + name: f"{number} {name}" for name in names})
        Exit("unit", 1, 0, None, "node", 0, 1).save(node.scratch / "notes/exit.json")
        repeat.close(lambda: False)
    for number, name in itertools.product(range(2), names):
        path = node.scratch / f"results/repeat-{number}/outputs" / ("_parent/" * depth + name)
        assert path.read_text() == f"{number} {name}"


def test_a_file_is_an_output_if_its_content_changed_whatever_its_size_and_time(node):
    code = node.archive({"template": "new", "config": "old", "script": "old", "data": "old"})
    repeat = Repeat(replace(TASK, archives=[code]), 0, node.scratch, node.submitted, False)
    assert repeat.open()
    shutil.copy2(node.work / "template", node.work / "config")
    (node.work / "script").chmod(0o755)
    os.link(node.work / "data", node.scratch / "notes/second-name")
    repeat.close(lambda: False)
    assert node.gathered == {"config": "new"}


def test_a_link_to_a_folder_brings_what_the_job_wrote_there(node, capsys):
    links = {"best": f"{LINK}runs/7", "runs/up": f"{LINK}..", "best-data": f"{LINK}data"}
    node.gather({"runs/7/a/w": "7", **links}, ["best*"], code={"data/x": "given"})
    assert node.gathered == {"best/a/w": "7"}
    assert "best-data is a link to data, which holds no new file" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["*.pt"], {"a.pt", "sub/b.pt", "run[1].pt"}),
        (["./a.pt", "logs/"], {"a.pt", "sub/logs/x"}),
        (["run[1].pt"], {"run[1].pt"}),
        (["sub", "!*.pt"], {"sub/logs/x"}),
        (["!sub/"], {"a.pt", "run[1].pt", "logs"}),
        (["a.pt", "mistyped"], {"a.pt", "sub/b.pt", "run[1].pt", "logs", "sub/logs/x"}),
        (["old.pt"], {"a.pt", "sub/b.pt", "run[1].pt", "logs", "sub/logs/x"}),
    ],
)
def test_patterns_choose_among_new_files_and_one_that_matches_none_keeps_all(
    node, patterns, expected
):
    written = dict.fromkeys(["a.pt", "sub/b.pt", "run[1].pt", "logs", "sub/logs/x"], "new")
    node.gather(written, patterns, code={"old.pt": "old", "metrics.json": "{}"})
    assert node.gathered.keys() == expected


PARTS = st.lists(
    st.sampled_from(["a", "b.pt", "*", "*.pt", "**", "?", "[ab]"]), min_size=1, max_size=3
)
NAMES = ["a", "b.pt", "c/a", "c/b.pt", "b/a/b.pt", "b/c/d/a", "d/a/c/e.pt"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    subprocess.run(["git", "init", "-q", folder := tmp_path_factory.mktemp("git")], check=True)
    for name in NAMES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@settings(max_examples=150)
@given(start=st.sampled_from(["", "/"]), parts=PARTS, end=st.sampled_from(["", "/"]))
def test_a_pattern_matches_what_git_would_ignore(repository, start, parts, end):
    assume(["**", "**"] not in (parts[:2], parts[1:]))
    assume((parts[-1], end) != ("**", "/"))  # pathspec matches more than git there
    text = start + "/".join(parts) + end
    listing = ["git", "ls-files", "--others", "--ignored", f"--exclude={text}"]
    ignored = subprocess.check_output(listing, cwd=repository, text=True).split()
    patterns = compiled([output_pattern(text)])
    assert {name for name in NAMES if selection.is_wanted(name, patterns)} == {*ignored}


def test_a_file_that_cannot_be_moved_costs_no_other_and_is_not_deleted(node, monkeypatch):
    def rename(path, target, real=Path.rename):
        if path.name == "a.pt":
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return real(path, target)

    task = replace(TASK, archives=[node.archive({})], outputs=compiled(["*.pt"]))
    repeat = Repeat(task, 0, node.scratch, node.submitted, is_restart=False)
    assert repeat.open()
    node.write(dict.fromkeys(["a.pt", "b.pt", "undeclared"], "x"))
    monkeypatch.setattr(Path, "rename", rename)
    repeat.close(lambda: False)
    outputs.deliver(node.scratch, unit := node.scratch.parent)
    assert sorted(path.name for path in unit.glob("outputs/*")) == ["b.pt", "undeclared"]
    assert "a.pt cannot be gathered" in json.loads((unit / "exit.json").read_text())["problem"]
    assert (node.work / "a.pt").read_text() == "x"


def test_a_copy_that_is_cut_short_never_has_the_outputs_name(node, monkeypatch):
    def fail(code):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "link", lambda *_: fail(errno.EPERM))
    monkeypatch.setattr("shutil.copy2", lambda _, to: to.write_text("ha") and fail(errno.ENOSPC))
    gathering = node.gather({"model": "half and half", "last": f"{LINK}model"})
    assert node.gathered == {"model": "half and half"}
    assert [error.errno for error in gathering.failures.values()] == [errno.ENOSPC]


def test_an_earlier_attempts_file_makes_way_for_a_folder(node):
    (node.outputs / "log").write_text("first")
    node.gather({"log/a": "second"})
    assert node.gathered == {"log/a": "second"}
    assert (node.scratch / "replaced/log").read_text() == "first"


def test_what_is_written_through_a_link_that_led_nowhere_is_an_output(node, tmp_path):
    node.make(node.archive({"runs": f"{LINK}{tmp_path}/elsewhere"}))
    before = outputs.scan(node.scratch)
    (node.work / "runs").resolve().mkdir(parents=True)
    node.write({"runs/model": "x"})
    outputs.OutputCollector(node.scratch, TASK, node.outputs, tmp_path).run(before, node.submitted)
    assert node.gathered == {f"_parent{tmp_path}/elsewhere/model": "x"}


@pytest.mark.parametrize("link", ["data", "data/inner", "data/inner/a"])
def test_an_input_is_never_written_through_a_link_that_leads_out(node, tmp_path, link):
    (outside := tmp_path / "mount/data/inner/a").parent.mkdir(parents=True)
    outside.write_text("the only copy")
    archives = (
        node.archive({link: f"{LINK}{tmp_path}/mount/{link}"}),
        node.archive({"data/inner/a": "sample"}),
    )
    if link == "data/inner/a":
        with pytest.raises(SetupError, match="would replace data/inner/a"):
            node.make(*archives)
    else:
        node.make(*archives)
        assert (node.work / "data/inner/a").read_text() == "sample"
    assert outside.read_text() == "the only copy"


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "{}/escaped"])
def test_a_member_outside_the_working_folder_is_refused(node, tmp_path, name):
    with pytest.raises(SetupError, match="outside the working folder"):
        node.make(node.archive({name.format(tmp_path): "x"}))
    assert not list(tmp_path.rglob("escaped"))


def test_inputs_may_share_a_file_only_if_it_is_the_same(node):
    with pytest.raises(SetupError, match="would replace b"):
        node.make(node.archive({"a": "1", "b": "1"}), node.archive({"a": "1", "b": "12"}))


def test_a_checkpoint_replaces_all_that_an_input_has_at_its_path(node):
    start = node.archive({"models/ckpt/old": "", "models/base": ""})
    node.make(start, node.archive({"models/ckpt/new": ""}, replaces="models/ckpt"))
    assert sorted(path.name for path in node.work.rglob("*")) == ["base", "ckpt", "models", "new"]


@pytest.mark.parametrize("kept", [0, 512, 1024, 1100, 2048, -1])
def test_an_archive_that_is_cut_or_changed_is_refused(node, kept):
    archive = node.archive({"a": "first", "b": "second"})
    whole = (path := node.submitted / archive.file).read_bytes()
    path.write_bytes(whole.replace(b"first", b"fir5t") if kept < 0 else whole[:kept])
    with pytest.raises(SetupError, match="the input is damaged"):
        node.make(archive)


def test_a_checkpoint_is_restored_with_its_times_modes_and_links(node):
    def described():
        paths = sorted((node.work / "ckpt").rglob("*"))
        return [(p, p.is_symlink(), p.stat().st_mode, p.stat().st_mtime_ns) for p in paths]

    node.write({"ckpt/9/w": "9", "ckpt/10/w": "10", "ckpt/10/best": f"{LINK}../9/w"})
    node.write({"ckpt/last": f"{LINK}10"})
    (node.work / "ckpt/9/w").chmod(0o440)
    for number, name in enumerate(["9/w", "9", "10/w", "10"]):
        os.utime(node.work / "ckpt" / name, ns=(number, number * 1001))
    before = described()
    checkpoints.save(node.scratch, node.work / "ckpt", node.outputs / "ckpt")
    assert not any(path.is_symlink() for path in node.outputs.rglob("*"))
    checkpoints.restore(node.scratch, ["ckpt"], node.outputs)
    assert described() == before


def test_a_checkpoint_that_the_job_has_emptied_leaves_the_last_one(node):
    (node.outputs / "ckpt").mkdir()
    (node.outputs / "ckpt/w").write_text("saved")
    node.gather({"ckpt/gone": f"{LINK}nowhere"}, checkpoint=["ckpt"])
    assert node.gathered == {"ckpt/w": "saved"}


def test_a_checkpoint_behind_a_link_is_saved_under_its_own_name(node):
    node.gather({"../runs/7/w": "x", "ckpt": f"{LINK}../runs/7"}, checkpoint=["ckpt"])
    assert node.gathered["ckpt/w"] == "x"


def test_removing_a_tree_follows_no_link_and_enters_no_mount(write):
    top = write(dict.fromkeys(["data/only-copy", "tree/a b/mount/.hidden", "tree/locked/x"], ""))
    (top / "tree/link").symlink_to(top / "data")
    (top / "tree/locked").chmod(0)
    remove = "import pathlib, packjob.agent.files as f; f.remove(pathlib.Path('tree'))"
    script = 'mount --bind data "tree/a b/mount" && exec "$@"'
    subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, "sh", sys.executable, "-c", remove],
        cwd=top,
        check=True,
    )
    assert sorted(str(path.relative_to(top)) for path in top.rglob("*")) == [
        *("data", "data/only-copy", "tree", "tree/a b", "tree/a b/mount", "tree/a b/mount/.hidden")
    ]
