"""`gc` keeps what runs need wherever they are, and deletes only what packjob made."""

import json
import os
import shutil
import stat
from dataclasses import replace
from pathlib import Path

import pytest

from packjob import records
from packjob.runs import folder
from packjob.runs.gc import run_index
from packjob.store import layout, scratch
from packjob.store.oci import Image

KEPT = max(Path(__file__).parents[1].glob("formats/*/project/packjob-runs/2*"))
HASH = "ab" * 32


@pytest.fixture
def submitted(tmp_path, cache):
    """Records a run with an input, three attempts' checkpoints and an image."""

    def submit(project="study", name=KEPT.name):
        then, blobs = (
            folder.read_record(KEPT),
            [cache.add([f"{name}{n}".encode()]) for n in "0123"],
        )
        image = Image.assemble(cache, "linux/amd64", [], {})
        attempts = [replace(then.units[0].attempts[0], inputs={"ckpt": b}) for b in blobs[1:]]
        own = {"attempts": attempts, "image": image.digest, "content": image.config.digest}
        record = replace(
            then, run=name, inputs={"data": blobs[0]}, units=[replace(u, **own) for u in then.units]
        )
        (cache.root / "roots" / image.config.sha256).mkdir(parents=True, exist_ok=True)

        def fill(draft):
            shutil.copytree(KEPT, draft, symlinks=True, dirs_exist_ok=True)
            folder.write_record(draft, record)

        with folder.create(tmp_path / project, name, fill) as run:
            run_index.register(run, record, cache)
        return run, [*blobs, *image.blobs]

    return submit


def as_released(cache, run):
    shutil.rmtree(cache.root / "runs")
    cache.put_json("runs", records.fingerprint(str(run)), str(run))


def renamed(project):
    project.rename(project.with_name("paper"))


def moved_to_another_disk(project):
    shutil.copytree(project, project.with_name("paper"), symlinks=True)
    shutil.rmtree(project)


def unmounted(project):
    renamed(project)
    project.mkdir()


def replaced_by_another_project(project):
    moved_to_another_disk(project)
    with folder.create(project, "20270101-000000-aaaaaa", lambda _: None):
        pass


def cleaned(project):
    shutil.rmtree(project / "packjob-runs")


ACCIDENTS = [renamed, moved_to_another_disk, unmounted, replaced_by_another_project, cleaned]


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("accident", ACCIDENTS)
def test_a_run_that_is_not_found_keeps_its_files_until_it_is_forgotten(
    submitted, cache, packjob, accident, is_old
):
    run, blobs = submitted()
    if is_old:
        as_released(cache, run)
    accident(run.parents[1])
    for _ in range(2):
        outcome = packjob("gc", "--all", "--json")
        assert (outcome.json["missing"], "--forget-missing" in outcome.stderr) == ([str(run)], True)
    assert all(map(cache.has, blobs))
    assert any(cache.root.glob("roots/*")), "its job may be running"
    packjob("gc", "--forget-missing", "--dry-run")
    assert packjob("gc", "--json").json["missing"]
    packjob("gc", "--forget-missing")
    assert not any(map(cache.has, blobs))


def test_a_deleted_run_is_freed_and_its_neighbour_is_not(submitted, cache, packjob):
    (run, blobs), (_, others) = submitted(), submitted(name="20270101-000000-aaaaaa")
    shutil.rmtree(run)
    assert packjob("gc", "--json").json["missing"] == []
    assert not any(map(cache.has, blobs[:4]))
    assert all(map(cache.has, others))
    assert not any(cache.root.glob("roots/*"))


def test_a_missing_run_holds_only_its_own_files(submitted, cache, packjob):
    renamed(submitted()[0].parents[1])
    spare = cache.add([b"spare"])
    packjob("gc")
    assert not cache.has(spare)


@pytest.mark.parametrize("is_old", [False, True])
def test_gc_in_a_renamed_project_follows_its_runs(submitted, cache, packjob, tmp_path, is_old):
    run, blobs = submitted()
    if is_old:
        as_released(cache, run)
    renamed(run.parents[1])
    assert packjob("-C", str(tmp_path / "paper"), "gc", "--json").json["missing"] == []
    packjob("gc", "--forget-missing")
    assert all(map(cache.has, blobs))
    shutil.rmtree(tmp_path / "paper/packjob-runs" / run.name)
    packjob("gc")
    assert not any(map(cache.has, blobs))


def test_a_copy_that_packjob_has_worked_in_keeps_the_runs_copied_with_it(
    submitted, cache, packjob, tmp_path
):
    run, blobs = submitted()
    shutil.copytree(run.parents[1], tmp_path / "copy", symlinks=True)
    submitted("copy", "20270101-000000-aaaaaa")
    shutil.rmtree(run)
    packjob("gc", "--all")
    assert all(map(cache.has, blobs))


def test_deleting_a_run_in_a_copy_leaves_the_absent_original_its_files(
    submitted, cache, packjob, tmp_path
):
    run, blobs = submitted()
    renamed(run.parents[1])
    shutil.copytree(tmp_path / "paper", run.parents[1], symlinks=True)
    packjob("gc")
    shutil.rmtree(run)
    packjob("gc")
    assert all(map(cache.has, blobs))


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("text", ["{", json.dumps({"version": 99}), None])
def test_a_damaged_record_costs_no_input(submitted, cache, packjob, text, is_old):
    run, blobs = submitted()
    if is_old:
        as_released(cache, run)
    (run / "run.json").unlink()
    if text:
        (run / "run.json").write_text(text)
    for _ in range(2):
        outcome = packjob("gc", "--all", "--forget-missing")
        assert (outcome.code, "run.json cannot be read" in outcome.stderr) == (0, True)
    assert all(map(cache.has, blobs))


def test_a_project_that_packjob_removes_itself_is_not_missed(submitted, cache, packjob):
    project = submitted()[0].parents[1]
    run_index.forget(project, cache)
    shutil.rmtree(project)
    assert packjob("gc", "--json").json["missing"] == []


def test_the_users_files_in_the_cache_folder_stay(cache, packjob):
    homes = "conda uv nix tools blobs roots scratch benches flakes unfinished runs projects"
    names = ["notes.txt", "tmpab12cd34/notes.txt"]
    own = [cache.root / home / name for home in homes.split() for name in names]
    for path in (own := [*own, cache.root / "blobs" / HASH]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        for each in (path, path.parent):
            os.utime(each, (0, 0))
    spare = cache.add([b"spare"])
    (made := cache.root / layout.UV / "wheels").mkdir(parents=True)
    assert packjob("gc", "--all", "--forget-missing").code == 0
    assert [path.read_text() for path in own] == ["mine"] * len(own)
    assert (cache.has(spare), made.exists()) == (False, False)


@pytest.mark.parametrize(
    "link", ["roots", f"tools/{HASH}", f"roots/{HASH}/link", layout.NIX, layout.SCRATCH]
)
def test_no_link_is_followed_out_of_the_cache(cache, packjob, tmp_path, link):
    own = [tmp_path / "outside" / name / "file" for name in (HASH, "process-1")]
    for path in own:
        path.parent.mkdir(parents=True)
        path.touch()
        os.utime(path.parent, (0, 0))
    (cache.root / link).parent.mkdir(parents=True)
    (cache.root / link).symlink_to(tmp_path / "outside")
    cache.add([b"spare"])
    assert packjob("gc", "--all").code == 0
    assert all(path.exists() for path in own)


def test_an_abandoned_scratch_folder_goes_and_one_in_use_stays(tmp_path):
    old, new = (scratch.of_process.__wrapped__(tmp_path) for _ in range(2))
    os.utime(old, (0, 0))
    scratch.of_process(tmp_path)
    assert (old.exists(), new.exists()) == (False, True)


def is_private(path):
    return not (path.stat().st_mode & stat.S_IROTH and path.parent.stat().st_mode & stat.S_IXOTH)


@pytest.mark.parametrize("is_shared", [False, True])
def test_new_and_old_blobs_are_private(cache, is_shared):
    old = cache.path(cache.add([b"old"]).sha256)
    assert is_private(old)
    old.chmod(0o644)
    old.parent.chmod(0o755)
    if is_shared:
        (own := old.with_name("mine")).touch()
        own.chmod(0o644)
    with cache.in_use():
        assert is_private(old)
    assert not (is_shared and is_private(own))
