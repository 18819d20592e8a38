"""A run's folder, as the commands after `submit` read it. No job is started."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from packjob import records
from packjob.backends.job_status import JobStatus, State
from packjob.backends.kubernetes.backend import Kubernetes
from packjob.backends.kubernetes.client.login import KubeLogin, Namespace
from packjob.backends.kubernetes.transfer.transport import VolumeTransport
from packjob.runs import fetched
from packjob.spec.project import Project
from packjob.store.oci import Image
from packjob.submission.bundle import JobBundle
from packjob.submission.job import Job
from packjob.submission.skip_done import matching

KEPT = max(Path(__file__).parents[1].glob("formats/*/project"))
EXIT = "units/lr=0.1/exit.json"
LOGIN = KubeLogin(Namespace("one", "lab", None), "work", "~/.packjob", None, [], 1, 1, None, None)


@pytest.fixture
def change(write):
    """Sets a value, by its keys, in a file of the kept sweep."""
    project = shutil.copytree(KEPT, write({}), symlinks=True, dirs_exist_ok=True)

    def changed(name, *keys, to):
        part = record = json.loads((path := project / "packjob-runs/latest" / name).read_text())
        for key in keys[:-1]:
            part = part[key]
        part[keys[-1]] = to
        path.write_text(json.dumps(record))

    return changed


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("ended", "late"),
        ("ended", float("nan")),
        ("started", 10**400),
        ("attempt", None),
        ("memory_mib", 10**30),
        ("peak_memory_mib", [1]),
        ("problem", 7),
    ],
    ids=lambda each: str(each)[:15],
)
def test_a_damaged_exit_record_is_no_evidence(change, packjob, key, value):
    change(EXIT, key, to=value)
    states = [unit["state"] for unit in packjob("status", "--json").json["units"]]
    assert states == ["lost", "failed"]


def test_a_problem_that_names_a_file_in_no_encoding_is_shown(change, packjob):
    change(EXIT, "problem", to="no caf\udce9")
    assert "lr=0.1: no caf\\udce9\n" in packjob("status").stdout


@pytest.mark.parametrize(
    ("keys", "value", "told"),
    [
        (["plan", "units"], [], "its units are not those of its plan"),
        (["locks"], [], "a unit has no lock"),
        (["units", 0, "attempts"], [], "a unit has no attempt"),
        (["units", 0, "attempts", 0, "batch"], 1, "an attempt has no batch"),
        (["batches", 0, "folder"], "\0", "a name cannot be that of a folder"),
        (["run"], "", "a name cannot be that of a folder"),
        (["plan", "units", 0, "repeat"], 10**30, "a count is out of range"),
    ],
)
def test_a_receipt_whose_parts_do_not_fit_is_refused(change, packjob, keys, value, told):
    change("run.json", *keys, to=value)
    outcome = packjob("status")
    assert (outcome.code, f"run.json: {told}. Restore it in" in outcome.stderr) == (2, True)


def test_an_environment_with_damaged_keys_is_not_built_again(change, packjob):
    change("run.json", "plan", "environments", "default", "keys", "python", to="")
    outcome = packjob("rerun")
    assert (outcome.code, "environment's keys are damaged" in outcome.stderr) == (1, True)


@pytest.mark.parametrize(
    ("moved", "told"),
    [
        ({"namespace": Namespace("one", "other", None)}, "has the context lab, the namespace one"),
        ({"claim": "other"}, "and the claim work, but the site now names others"),
        ({"store": "other"}, "are in ~/.packjob. Put that back"),
    ],
)
def test_a_retry_does_not_leave_a_runs_other_units_behind(
    change, packjob, write, site, monkeypatch, moved, told
):
    site("{registry: registry.example.org/a, kubernetes: {claim: work}}")
    then = {"site": "lab", "scheduler": "kubernetes", "runtime": "docker", "folder": "/there"}
    for key, value in (then | {"login": json.loads(records.dumps(LOGIN))}).items():
        change("run.json", key, to=value)
    fetched.write(write({}) / "packjob-runs/latest", {"lr=2": (0, JobStatus(State.LOST))})
    monkeypatch.setattr(Kubernetes, "connect", lambda *_: VolumeTransport(replace(LOGIN, **moved)))
    outcome = packjob("retry", "--unit", "lr=2")
    assert (outcome.code, told in outcome.stderr) == (2, True), outcome.stderr


def test_a_snapshot_is_read_once_for_its_units_hashes(write, cache, make):
    def hashed(text):
        return matching.hashes(make(text), [load], cargo, cache)

    (unit,) = make("").units
    load = Job(unit, None, Image.assemble(cache, "linux/amd64", [], {}))
    cargo = JobBundle.pack(Project.load(write({})), cache)
    first, other = hashed(""), hashed("outputs: [a]")
    cache.path(cargo.code.sha256).unlink()
    assert hashed("") == first != other
