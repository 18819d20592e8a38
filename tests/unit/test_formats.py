"""What each release has stored still opens, and what a later one stores is told apart."""

import json
import shutil
from pathlib import Path

import pytest

from packjob import __version__
from packjob.runs import fetched, folder
from tests.formats import cluster_runs

KEPT = sorted(path.parent for path in Path(__file__).parents[1].glob("formats/*/project"))
RUNS = sorted(path.parent for kept in KEPT for path in kept.rglob("run.json"))


def run_id(path):
    return "-".join(path.relative_to(KEPT[0].parent).parts)


def leaves(value, path=()):
    """Yield each innermost value of a JSON document, with the keys that lead to it."""
    if value and isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    else:
        yield path, json.dumps(value)


def on_clusters(case):
    cases = [path for path in RUNS if path.name == case]
    return pytest.mark.parametrize("cluster_run", cases, ids=run_id, indirect=True)


@pytest.fixture
def cluster_run(request, write, monkeypatch, tmp_path):
    """Put a fetched run into the project. Its site is out of reach, and need not be asked."""
    (programs := tmp_path / "bin").mkdir()
    for name in ("ssh", "kubectl", "bjobs"):
        (programs / name).symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(programs), prepend=":")
    return cluster_runs.restore(request.param, write({}))


@pytest.fixture(params=KEPT, ids=lambda path: path.name)
def project(request, write, tmp_path):
    shutil.copytree(request.param / "sites", tmp_path / "config/sites")
    return shutil.copytree(request.param / "project", write({}), True, dirs_exist_ok=True)


def test_this_version_has_kept_its_formats():
    assert __version__ in [path.name for path in KEPT], "run scripts/keep-formats"


def test_a_kept_lock_is_current_and_has_its_packages(project, packjob):
    before = (project / "packjob.lock").read_bytes()
    assert packjob("lock", "--check").code == 0
    (pinned,) = (other := json.loads(before))["environments"]
    pinned["packages"] = [each for each in pinned["packages"] if each["name"] != "six"]
    (project / "other.lock").write_text(json.dumps(other))
    (change,) = packjob("diff", "other.lock", "packjob.lock", "--json").json["changes"]
    assert (change["name"], change["before"]) == ("six (pypi)", None)


def test_a_kept_run_has_its_state_logs_and_results(project, packjob):
    single, sweep = sorted(path.name for path in project.glob("packjob-runs/2*"))
    (unit,) = packjob("status", single, "--json").json["units"]
    assert (unit["state"], unit["exit_code"], unit["attempts"]) == ("done", 0, 1)
    assert packjob("logs", single).stdout == "steps 4\n"
    rows = packjob("results", sweep, "--json").json["rows"]
    assert [(row["vars"], row["state"], row["metrics"]) for row in rows] == [
        ({"lr": "0.1"}, "done", {"loss": 0.05, "steps": 4}),
        ({"lr": "2"}, "failed", {"loss": None, "steps": 4}),
    ]
    assert "it diverged" in packjob("why").stdout
    assert packjob("diff", single, ".", "--json").json["changes"] == []


@pytest.mark.parametrize("run", RUNS, ids=run_id)
def test_every_key_of_a_kept_run_survives_a_read_and_a_write(run, tmp_path):
    folder.write_record(tmp_path, folder.read_record(run))
    fetched.write(tmp_path, fetched.read(run))
    for name in {"run.json", ".fetched"}.intersection(path.name for path in run.iterdir()):
        before, after = (json.loads((each / name).read_text()) for each in (run, tmp_path))
        assert dict(leaves(before)).items() <= dict(leaves(after)).items()


def test_each_release_has_kept_each_case_on_each_scheduler():
    for kept in KEPT:
        for scheduler in cluster_runs.SCHEDULERS:
            cases = {run.name for run in RUNS if run.parent == kept / "clusters" / scheduler}
            assert cases >= {"failed", "cancelled", "sweep"}


@on_clusters("failed")
def test_a_failed_cluster_run_has_its_state_logs_and_cause(cluster_run, packjob):
    (unit,) = packjob("status", "--json").json["units"]
    assert (unit["state"], unit["exit_code"], unit["attempts"]) == ("failed", 1, 1)
    assert packjob("logs").stdout == "steps 4\n"
    assert "it diverged" in packjob("why").stdout
    assert packjob("diff", "latest", ".", "--json").json["changes"] == []


@on_clusters("cancelled")
def test_a_cancelled_cluster_run_stays_cancelled(cluster_run, packjob):
    assert [unit["state"] for unit in packjob("status", "--json").json["units"]] == ["cancelled"]


@on_clusters("sweep")
def test_a_cluster_sweep_has_its_results(cluster_run, packjob):
    rows = packjob("results", "--json").json["rows"]
    assert [(row["vars"], row["state"], row["metrics"]) for row in rows] == [
        ({"fate": "succeed"}, "done", {"steps": 4}),
        ({"fate": "fail"}, "failed", {"steps": 4}),
    ]
    assert packjob("logs", "--unit", "fate=fail").stdout == "steps 4\n"


@on_clusters("out-of-memory")
def test_a_fetched_run_keeps_the_agents_reason_for_its_failure(cluster_run, packjob):
    (unit,) = packjob("why", "--json").json["units"]
    assert unit["cause"] == "memory"
    assert "--memory 512M" in packjob("why").stdout


@on_clusters("evicted")
def test_a_fetched_run_keeps_the_schedulers_reason_for_its_failure(cluster_run, packjob):
    assert '"trouble": "disk"' in (cluster_run / ".fetched").read_text()
    (unit,) = packjob("why", "--json").json["units"]
    assert unit["cause"] == "disk"
    assert "--disk 20M" in packjob("why").stdout


@pytest.mark.parametrize("name", ["htcondor", "kubernetes", "lsf", "slurm"])
def test_a_kept_site_plans_a_job(project, packjob, name):
    (unit,) = packjob("plan", "--site", name, "--json").json["units"]
    assert unit["command"] == ["python", "train.py", "0.5"]
    assert unit["env"].get("NCCL_DEBUG") == {"slurm": "WARN"}.get(name)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("packjob.yaml", ["plan"]),
        ("../config/sites/lsf.yaml", ["plan", "--site", "lsf"]),
        ("packjob.lock", ["lock"]),
        ("packjob-runs/latest/run.json", ["status"]),
        ("packjob-runs/latest/units/lr=2/exit.json", ["status"]),
        ("packjob-runs/latest/units/lr=2/exit.json", ["results"]),
    ],
)
def test_a_newer_format_is_named_and_left_as_it_is(project, packjob, name, words):
    (path := project / name).write_text(newer := '{"version": 99, "other": ["keys"]}')
    outcome = packjob(*words)
    assert (outcome.code, path.read_text()) == (2, newer)
    assert f"{path.name}: format 99 is from a newer packjob" in outcome.stderr


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda entry: entry.update(platform="linux"), '"linux" is not a platform'),
        (lambda entry: entry["python"].update(version="3"), '"3" is not a version of Python'),
        (lambda entry: entry.update(debian=None), "and no `debian`"),
        (lambda entry: entry["packages"][0].update(file="a"), '"a" is not a file that can be'),
    ],
)
def test_a_lock_with_an_impossible_value_is_refused(project, packjob, edit, cause):
    lock = json.loads((project / "packjob.lock").read_bytes())
    edit(lock["environments"][0])
    (project / "packjob.lock").write_text(json.dumps(lock))
    outcome = packjob("build", "--offline")
    assert outcome.code == 2
    assert cause in outcome.stderr


@on_clusters("failed")
@pytest.mark.parametrize("name", ["", "."])
def test_an_empty_name_does_not_stand_for_the_only_run(cluster_run, packjob, write, name):
    outcome = packjob("rm", name)
    assert (outcome.code, "is not the name of a run" in outcome.stderr) == (2, True)
    assert len(folder.every(write({}))) == 1
