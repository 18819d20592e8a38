"""Submitting, fetching and retrying on the in-memory backend, with a fault at each stage."""

import json
import tarfile
from dataclasses import replace
from importlib.metadata import EntryPoint
from pathlib import Path

import jsonschema
import pytest

from packjob import plugins
from packjob.backends.base import RefusedError
from packjob.backends.job_status import State
from packjob.build.lock import lockfile
from packjob.errors import PackjobError
from packjob.runs import folder
from packjob.store.oci import Image
from tests.unit.memory_backend import Cluster, Memory

TESTS = Path(__file__).parents[1]
SUBMIT = ("submit", "--site", "lab")
PROJECT = "command: python train.py\ncheckpoint: [ckpt]\n"
SWEEP = "command: python train.py {{n}}\nsweep: {n: [1, 2, 3]}\n"
# packjob has no bubblewrap to download for this platform.
PLATFORM = "linux/arm64"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def cluster(monkeypatch, site, write, store):
    """The site "lab", and a project whose lock and image cost nothing."""
    entry = EntryPoint("memory", f"{Memory.__module__}:Memory", plugins.GROUP)
    monkeypatch.setitem(plugins._entry_points(), "memory", entry)
    monkeypatch.setattr(Memory, "cluster", Cluster(), raising=False)
    (locked,) = folder.read_record(TESTS / "formats/0.1.0/project/packjob-runs/latest").locks

    def build(spec, locked, cache):
        Memory.cluster.step("build")
        return Image.assemble(cache, PLATFORM, [], {})

    monkeypatch.setattr(lockfile, "ensure", lambda *_: replace(locked, platform=PLATFORM))
    monkeypatch.setattr("packjob.build.image.build.build", build)
    site(json.dumps({"scheduler": "memory", "store": str(store)}))
    write({"packjob.yaml": PROJECT, "train.py": "print('first')"})
    return Memory.cluster


@pytest.fixture
def latest(write):
    return write({}) / "packjob-runs/latest"


@pytest.fixture
def states(packjob):
    return lambda: [unit["state"] for unit in packjob("status", "--json").json["units"]]


def archived(path):
    with tarfile.open(path) as tar:
        return {each.name: tar.extractfile(each).read().decode() for each in tar if each.isfile()}


def test_a_job_is_submitted_followed_and_fetched(cluster, packjob, states, latest):
    assert packjob(*SUBMIT, "--gpus", "2", "--json").json["units"][0]["job_id"] == "1"
    (job,) = cluster.jobs
    assert (job.submitted / "job.txt").read_text() == "gpus=2\n"
    assert archived(job.submitted / "code.tar.gz")["train.py"] == "print('first')"
    job.state = State.RUNNING
    job.write({"stdout": "step 1\n"})
    assert (states(), packjob("logs").stdout) == (["running"], "step 1\n")
    job.end(0, {"outputs/model": "weights"})
    assert packjob("fetch").code == 0
    assert (latest / "outputs/model").read_text() == "weights"
    cluster.calls.clear()
    assert (states(), cluster.calls) == (["done"], {})


def rules(schema):
    """Leaves out what has no effect, and differs between versions of pydantic."""
    idle = [("additionalProperties", True), ("description", str(schema.get("description")))]
    return dict(pair for pair in schema.items() if pair not in idle)


def test_a_new_record_fits_the_published_schema(cluster, packjob, latest):
    packjob(*SUBMIT)
    cluster.jobs[0].end(1)
    packjob("retry")
    schema = json.loads((TESTS.parent / "schemas/run.schema.json").read_text(), object_hook=rules)
    assert json.loads(packjob("schema", "--run").stdout, object_hook=rules) == schema
    jsonschema.validate(record := json.loads((latest / "run.json").read_text()), schema)
    del record["units"][0]["image"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(record, schema)


@pytest.mark.parametrize(("code", "state"), [(0, "done"), (3, "failed"), (None, "lost")])
def test_only_the_exit_record_decides_how_a_job_ended(cluster, packjob, states, code, state):
    packjob(*SUBMIT)
    cluster.jobs[0].end(code)
    assert states() == [state]


def test_a_dry_run_contacts_no_site_and_records_nothing(cluster, packjob, latest, store):
    assert packjob(*SUBMIT, "--dry-run", "--gpus", "1").stdout == "gpus=1\n"
    assert cluster.calls.keys() == {"validate", "build", "render"}
    assert not latest.parent.exists()
    assert not store.exists()


@pytest.mark.parametrize(
    ("stage", "error"),
    [
        *((stage, PackjobError) for stage in ("validate", "build", "render", "preflight")),
        *(("upload", error) for error in (PackjobError, KeyboardInterrupt)),
        ("submit", RefusedError),
    ],
)
def test_a_fault_before_a_job_exists_leaves_no_run(cluster, packjob, latest, store, stage, error):
    first = packjob(*SUBMIT).stdout.strip()
    cluster.faults[stage] = error("the fault")
    assert packjob(*SUBMIT).code != 0
    assert (len(cluster.jobs), cluster.faults) == (1, {})
    assert [run["run"] for run in packjob("status", "--all", "--json").json["runs"]] == [first]
    assert latest.resolve().name == first
    assert [path.name for path in store.glob("runs/*")] == [first]


def test_a_job_whose_submission_got_no_reply_is_still_found(cluster, packjob, states):
    cluster.faults["reply"] = PackjobError("the connection was lost")
    assert packjob(*SUBMIT).code == 1
    assert states() == ["queued"]
    assert "Nothing to retry" in packjob("retry").stderr
    packjob("cancel")
    assert (states(), len(cluster.jobs)) == (["cancelled"], 1)


def test_a_job_that_never_reached_the_scheduler_is_lost_and_retried(cluster, packjob, states):
    cluster.faults["submit"] = PackjobError("the connection was lost")
    assert packjob(*SUBMIT).code == 1
    assert states() == ["lost"]
    assert packjob("retry").code == 0
    assert (states(), len(cluster.jobs)) == (["queued"], 1)


def test_a_retry_has_the_first_code_the_checkpoint_and_the_new_request(cluster, packjob, write):
    packjob(*SUBMIT)
    cluster.jobs[0].end(1, {"outputs/ckpt/state": "epoch 3"})
    write({"train.py": "print('edited')"})
    assert packjob("retry", "--memory", "7G").code == 0
    job = cluster.jobs[1]
    assert (job.attempt, job.memory_mib) == (2, 7168)
    assert archived(job.submitted / "code.tar.gz")["train.py"] == "print('first')"
    assert archived(job.submitted / "input-1.tar") == {"ckpt/state": "epoch 3"}


@pytest.mark.parametrize(
    ("stage", "error"),
    [
        *((stage, PackjobError) for stage in ("validate", "render", "preflight", "upload")),
        ("submit", RefusedError),
    ],
)
def test_a_fault_in_a_retry_loses_nothing(cluster, packjob, latest, stage, error):
    packjob(*SUBMIT)
    cluster.jobs[0].end(1, {"outputs/ckpt/state": "epoch 3", "stderr": "the cause"})
    cluster.faults[stage] = error("the fault")
    assert "the fault" in packjob("retry").stderr
    assert len(cluster.jobs) == 1
    assert packjob("retry").code == 0
    _, job = cluster.jobs
    assert archived(job.submitted / "input-1.tar") == {"ckpt/state": "epoch 3"}
    job.end(0)
    packjob("fetch")
    assert (latest / "attempt-1/stderr").read_text() == "the cause"
    assert (latest / "attempt-1/outputs/ckpt/state").read_text() == "epoch 3"


def test_a_sweeps_retry_submits_only_what_did_not_finish(cluster, packjob, states, write):
    write({"packjob.yaml": SWEEP})
    packjob(*SUBMIT)
    done, failed, running = cluster.jobs
    done.end(0)
    failed.end(1)
    running.state = State.RUNNING
    packjob("retry")
    assert [job.name for job in cluster.jobs[3:]] == [failed.name]
    assert states() == ["done", "queued", "running"]
    cluster.jobs[3].end(0)
    assert states() == ["done", "done", "running"]


def test_a_waiting_job_is_replaced_only_by_another_request(cluster, packjob):
    packjob(*SUBMIT)
    packjob("retry")
    (first,) = cluster.jobs
    packjob("retry", "--memory", "7G")
    assert [job.state for job in cluster.jobs] == [State.CANCELLED, State.QUEUED]
    assert first.memory_mib != cluster.jobs[1].memory_mib


def test_a_fetch_that_loses_its_connection_can_be_repeated(cluster, packjob, latest):
    packjob(*SUBMIT)
    cluster.jobs[0].end(0, {"outputs/model": "weights"})
    cluster.faults["connect"] = PackjobError("the connection was lost")
    assert packjob("fetch").code == 1
    assert packjob("fetch").code == 0
    assert (latest / "outputs/model").read_text() == "weights"


def test_a_rerun_submits_the_first_code_as_a_new_run(cluster, packjob, write):
    first = packjob(*SUBMIT).stdout.strip()
    cluster.jobs[0].end(0)
    write({"train.py": "print('edited')"})
    assert packjob("rerun", "--json").json["rerun_of"] == first
    assert cluster.jobs[1].folder != cluster.jobs[0].folder
    assert archived(cluster.jobs[1].submitted / "code.tar.gz")["train.py"] == "print('first')"


def test_skip_done_submits_only_the_rest(cluster, packjob, write):
    write({"packjob.yaml": SWEEP})
    packjob(*SUBMIT)
    for job, code in zip(cluster.jobs, (0, 1, 0), strict=True):
        job.end(code)
    packjob(*SUBMIT, "--skip-done")
    assert [job.name for job in cluster.jobs[3:]] == ["n=2"]
    cluster.jobs[3].end(0)
    assert packjob(*SUBMIT, "--skip-done", "--json").json == {"run": None, "units": []}


def test_a_misspelt_script_is_refused_before_the_build(packjob, cluster, latest):
    assert 'no trian.py. Did you mean "train.py"?' in packjob(*SUBMIT, "trian.py").stderr
    assert not latest.exists()


def test_a_misspelt_run_gets_the_nearest_one(packjob, cluster, latest):
    packjob(*SUBMIT)
    name = latest.resolve().name
    assert f'Did you mean "{name}"?' in packjob("status", f"{name[-6:-1]}z").stderr


def test_a_backend_that_cannot_reach_a_job_queues_no_shell(packjob, cluster, latest):
    assert "has no shell" in packjob("shell", "--site", "lab").stderr
    assert not latest.exists()
