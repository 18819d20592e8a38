"""When `--skip-done` and `run:` inputs do not reuse a finished unit. No job is started."""

import os
import shutil
import socket
import time
from dataclasses import replace
from pathlib import Path

import pytest

from packjob.agent.records import Exit
from packjob.backends import registry
from packjob.backends.local.backend import Local
from packjob.errors import InputError
from packjob.runs import folder
from packjob.runs.fetch.manifest import FetchManifest
from packjob.runs.output_changes import OutputChanges
from packjob.runs.run import Run
from packjob.spec.paths import Mount
from packjob.spec.site import Site
from packjob.submission import run_inputs
from packjob.submission.skip_done import mount_changes
from packjob.submission.skip_done.staleness import StalenessCheck
from packjob.submission.target import Target
from packjob.transport import process
from packjob.transport.remote import RemoteTransport
from packjob.transport.ssh import SshLogin, SshTransport

KEPT = min(Path(__file__).parents[1].glob("formats/*/project/packjob-runs/2*"))


def next_tick(top):
    """Waits for the file system's coarse clock to pass all that has happened, and gives a time."""
    now = time.time()
    while (top / "clock").touch() or (top / "clock").stat().st_ctime <= now:
        pass
    return now


@pytest.fixture
def data(tmp_path):
    """The mount is current/train, where `current` is a link. It holds a link to a shard."""
    for name in ("v1/train/a/rows", "v2/train/a/rows", "s1/shard", "s2/shard", "old"):
        (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name)
    (top := tmp_path / "data").joinpath("current").symlink_to("v1")
    (top / "shards").symlink_to("s1")
    (top / "v1/train/shard").symlink_to("../../shards/shard")
    return top


@pytest.fixture
def ended(tmp_path, data):
    """Gives a local run that has just ended, with some keys of its plan replaced."""

    def run(host=None, **keys):
        path = shutil.copytree(KEPT, tmp_path / "project/packjob-runs" / KEPT.name)
        record = folder.read_record(path)
        keys = {"mounts": [Mount(f"{data}/current/train", "/data", False)]} | keys
        folder.write_record(path, replace(record, plan=replace(record.plan, **keys)))
        os.utime(path / "submitted/code.tar.gz", (0, 0))
        now, record = next_tick(tmp_path), Exit.load(path / "exit.json")
        own = {"started": now, "ended": now, "host": host or socket.gethostname()}
        replace(record, **own).save(path / "exit.json")
        next_tick(tmp_path)
        return Run(path)

    return run


def reason(run, assume_unchanged=False, target=(), **keys):
    here = Target(Site(), "local", run.backend, "isolate", None)
    check = StalenessCheck(
        replace(run.record.plan, **keys), replace(here, **dict(target)), assume_unchanged
    )
    return check.stale(run, run.status()).get("kept")


def relink(link, target):
    link.unlink()
    link.symlink_to(target)


def backdated(top):
    before = (path := top / "v1/train/a/rows").stat()
    path.write_text("x" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "an edit with the old date and size": backdated,
    "a deletion": lambda top: (top / "v1/train/a/rows").unlink(),
    "an old file moved in": lambda top: (top / "old").rename(top / "v1/train/a/old"),
    "an edit behind a link": lambda top: (top / "s1/shard").write_text("new"),
    "a link above the mount": lambda top: relink(top / "current", "v2"),
    "a link behind a link": lambda top: relink(top / "shards", "s2"),
    "a folder above the mount": lambda top: (
        (top / "v1").rename(top / "v0"),
        (top / "v2").rename(top / "v1"),
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_a_mount_is_found_unless_it_is_assumed_unchanged(ended, data, change):
    assert reason(run := ended()) is None
    CHANGES[change](data)
    assert "has changed" in reason(run)
    assert reason(run, assume_unchanged=True) is None


def test_a_change_beside_a_mount_is_none(ended, data):
    run = ended()
    (data / "v1/notes").touch()
    (data / "v2/train/a/rows").write_text("other")
    assert reason(run) is None


def test_the_sites_cache_may_change(ended, data):
    run = ended(cache=f"{data}/current/train")
    backdated(data)
    assert reason(run) is None


def test_a_mount_that_the_host_cannot_see_does_not_count(ended):
    assert "cannot be checked" in reason(ended(mounts=[Mount("/no/such/folder", "/data", False)]))


def test_another_nodes_own_disk_does_not_count(ended, monkeypatch):
    monkeypatch.setattr(mount_changes, "SHARED", set())
    assert "not on a shared file system" in reason(ended(host="node7"))


def test_a_clusters_docker_engine_may_see_another_disk(ended, monkeypatch):
    monkeypatch.setattr(mount_changes, "SHARED", set())
    run = ended()
    run.record = replace(run.record, scheduler="htcondor", runtime="docker")
    assert "not on a shared file system" in reason(run, target={"scheduler": "htcondor"})


def test_a_mount_on_another_site_does_not_count(ended):
    assert "another site" in reason(
        ended(), target={"backend": Local(SshTransport(SshLogin("lab", [], "store")))}
    )


def test_a_url_does_not_count(ended):
    run = ended(inputs=["https://example.org/rows.csv"])
    assert ("rows.csv may have" in reason(run), reason(run, assume_unchanged=True)) == (True, None)


@pytest.mark.parametrize("key", ["checkpoint", "secrets", "pass_env"])
def test_other_settings_do_not_count(ended, key):
    assert reason(ended(), assume_unchanged=True, **{key: ["OTHER"]}) == f"`{key}` has changed"


def test_removed_outputs_do_not_count(ended):
    ((run := ended()).path / "outputs/metrics.json").unlink()
    assert "outputs has changed" in reason(run)
    (run.path / "outputs").rmdir()
    assert reason(run, assume_unchanged=True) == "its outputs have been removed"


def edit(path):
    path.write_text("{}")


def replace_by_older(path):
    (older := path.parents[2] / "older").write_text("{}")
    os.utime(older, (0, 0))
    older.rename(path)


def fetched(run):
    """Make it a run on a site whose files have all been fetched."""
    run.mark_fetched(run.status())
    FetchManifest(run.path).note("outputs/metrics.json", run.path / "outputs/metrics.json", "1 1")
    run.record = replace(run.record, login={"ssh": "lab"})


def as_input(run, cache, path):
    here = Target(Site(), "local", run.backend, "isolate", None)
    plan = replace(run.record.plan, inputs=[f"run:{run.path.name}/{path}"])
    return run_inputs.RunInputs(here, cache).inputs(run.project, plan)


@pytest.mark.parametrize("change", [edit, replace_by_older])
@pytest.mark.parametrize("is_fetched", [False, True])
def test_an_edited_output_does_not_count(ended, change, is_fetched):
    run = ended(mounts=[])
    if is_fetched:
        fetched(run)
    assert reason(run) is None
    change(run.path / "outputs/metrics.json")
    assert "outputs/metrics.json has changed" in reason(run)


@pytest.mark.parametrize("change", [edit, replace_by_older])
def test_an_edited_output_is_no_input(ended, cache, change):
    ((run := ended()).path / "outputs/plot.png").touch()
    assert list(as_input(run, cache, "metrics.json")) == [f"run:{run.path.name}/metrics.json"]
    change(run.path / "outputs/metrics.json")
    with pytest.raises(InputError, match=r"outputs/metrics\.json has changed since"):
        as_input(run, cache, "metrics.json")


def test_an_output_of_htcondor_is_changed_by_cp_p_and_not_by_chmod(ended, tmp_path, data):
    run = ended()
    run.backend = registry.load("htcondor")(run.transport)
    edit(output := run.path / "outputs/metrics.json")
    (run.path / "htcondor.log").touch()
    next_tick(tmp_path)
    output.chmod(0o640)
    assert OutputChanges(run).first_changed(run.units[0], output.parent) is None
    shutil.copy2(data / "old", output)
    assert OutputChanges(run).first_changed(run.units[0], output.parent) == output


def test_an_output_that_htcondor_copied_after_the_exit_record_is_no_edit(ended, tmp_path):
    run = ended()
    run.backend = registry.load("htcondor")(run.transport)
    edit(output := run.path / "outputs/metrics.json")
    (run.path / "htcondor.log").touch()
    assert OutputChanges(run).first_changed(run.units[0], output.parent) is None
    next_tick(tmp_path)
    edit(output)
    assert OutputChanges(run).first_changed(run.units[0], output.parent) == output


def test_an_input_that_only_an_earlier_attempt_wrote_is_named(ended, cache):
    os.renames((run := ended()).path / "outputs", run.path / "attempt-1/outputs")
    with pytest.raises(InputError, match=r"attempt-1/outputs/metrics\.json"):
        as_input(run, cache, "metrics.json")


def test_a_fetched_file_that_was_removed_does_not_count(ended):
    path = (run := ended()).path / "outputs/metrics.json"
    FetchManifest(run.path).note("outputs/metrics.json", path, "")
    path.unlink()
    assert "fetched files have been removed" in reason(run, assume_unchanged=True)


def test_a_fetched_file_of_an_earlier_attempt_is_not_missed(ended):
    (path := (run := ended()).path / "core").touch()
    FetchManifest(run.path).note("core", path, "")
    os.renames(path, run.path / "attempt-1/core")
    assert reason(run) is None


def test_a_sites_slow_clock_hides_no_change(data, monkeypatch):
    class Shell:
        destination = "lab"
        session = staticmethod(process.spawn)

    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 3600)
    checker = mount_changes.MountChecker(RemoteTransport(Shell(), "store"))
    assert checker.first_change(str(data), time.time() - 600) == str(data)
    assert checker.first_change(str(data), time.time() + 600) is None


def test_assume_unchanged_needs_skip_done(packjob):
    assert "is for --skip-done" in packjob("submit", "--assume-unchanged").stderr
