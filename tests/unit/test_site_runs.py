"""The records of runs on a site. Its ssh is a script that runs each command on this machine."""

import gzip
import json
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from packjob.backends.job_status import JobStatus, State
from packjob.runs import fetched, folder, site_files
from packjob.runs.labels import Labels
from packjob.runs.run import Run
from packjob.transport.ssh import SshLogin, SshTransport

KEPT = min(Path(__file__).parents[1].glob("formats/*/clusters/slurm/cancelled"))
FIRST, SECOND = "20270101-000000-aaaaaa", "20270102-000000-bbbbbb"
SSH = """
case "$*" in
    *' -G '* | '-G '*) exit ;;
    *tunnel*) echo 'Connection refused' >&2 && exit 255 ;;
esac
for command; do :; done
exec sh -c "$command"
"""


@pytest.fixture
def submitted(tmp_path, commands, site):
    """Records a run that has ended and is fetched, in a project and on the site "lab"."""
    commands(ssh=SSH)
    site(json.dumps({"scheduler": "slurm", "ssh": "lab", "store": str(tmp_path / "store")}))

    def submit(project, name, options=(), label=None, **keys):
        (there := tmp_path / "store/runs" / name).mkdir(parents=True)
        login = asdict(SshLogin("lab", list(options), str(tmp_path / "store")))
        keys = {"run": name, "site": "lab", "login": login, "folder": str(there), **keys}
        record = replace(folder.read_record(KEPT), **keys)
        with folder.create(project, name, lambda draft: folder.write_record(draft, record)) as run:
            fetched.write(run, {record.units[0].name: (0, JobStatus(State.CANCELLED))})
            Labels(label).write(run)
        site_files.publish(Run(run).transport, run, record)
        return there

    return submit


def names(outcome):
    return [each["run"] for each in outcome.json["runs"]]


def test_gc_goes_on_past_a_run_whose_login_is_dead(submitted, packjob, write):
    dead, live = submitted(write({}), FIRST, ["-Jtunnel"]), submitted(write({}), SECOND)
    outcome = packjob("gc", "--site=lab")
    assert (outcome.code, dead.exists(), live.exists()) == (0, True, False)
    assert f"Keeping {FIRST}: it cannot be checked: the host lab cannot be" in outcome.stderr


def test_another_users_run_on_a_shared_store_is_not_listed(
    submitted, packjob, tmp_path, monkeypatch
):
    for user, name in (("alex@example.org", FIRST), ("sam@example.org", SECOND)):
        monkeypatch.setattr(SshTransport, "user", lambda _, user=user: user)
        there = submitted(tmp_path / name, name, ["-oProxyCommand=pass hunter2"])
    assert names(packjob("status", "--site=lab", "--json")) == [SECOND]
    header, _, rest = (there / ".record").read_bytes().partition(b"\n")
    assert (b"sam" in header, b"hunter2" in gzip.decompress(rest)) == (False, False)


@pytest.mark.parametrize("damage", ["cut", "renamed", "leading out"])
def test_a_damaged_record_is_left_out_and_named(submitted, packjob, tmp_path, damage):
    keys = {
        "renamed": {"run": SECOND},
        "leading out": {"batches": [replace(folder.read_record(KEPT).batches[0], folder="../x")]},
    }
    record = submitted(tmp_path / "other", FIRST, **keys.get(damage, {})) / ".record"
    if damage == "cut":
        record.write_bytes(record.read_bytes()[:-50])
    outcome = packjob("status", "--site=lab", "--json")
    assert (names(outcome), f"Run {FIRST} is left out" in outcome.stderr) == ([], True)


@pytest.mark.exhaustive
def test_a_run_of_an_earlier_release_gets_its_record_from_its_project(submitted, packjob, tmp_path):
    (submitted(tmp_path / "other", FIRST) / ".record").unlink()
    outcome = packjob("status", "--site=lab", "--json")
    assert (names(outcome), "1 run without a record" in outcome.stderr) == ([], True)
    packjob("-C", str(tmp_path / "other"), "status", "--site=lab")
    assert names(packjob("status", "--site=lab", "--json")) == [FIRST]


@pytest.mark.exhaustive
def test_a_listed_run_joins_the_project_only_when_named_and_takes_no_label_away(
    submitted, packjob, tmp_path, write
):
    submitted(tmp_path / "other", FIRST, label="base")
    submitted(write({}), SECOND, label="base")
    assert names(packjob("status", "--site=lab", "--json")) == [FIRST, SECOND]
    assert names(packjob("status", "--all", "--json")) == [SECOND]
    assert f'the label "base" stays with run {SECOND}' in packjob("logs", "aaaaaa").stderr
    assert [packjob("status", it, "--json").json["run"] for it in ("base", "latest")] == [
        SECOND
    ] * 2
    assert names(packjob("status", "--all", "--json")) == [FIRST, SECOND]
