"""A running job is not reported lost, against scheduler commands that are shell scripts."""

import json
import os

import pytest

from packjob.agent.records import Exit
from packjob.backends.htcondor import schedd
from packjob.backends.job_status import JobHandle, State
from packjob.backends.lsf.backend import Lsf
from packjob.backends.slurm.backend import Slurm
from packjob.transport.local import LocalTransport

RUNNING = 'printf "7|RUNNING|None|%s\\n" "$PWD"'


@pytest.fixture
def program(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def install(name, text):
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)

    return install


@pytest.fixture
def batch(tmp_path):
    (folder := tmp_path / "a|b\nc \u2028é/packjob-runs/RUN").joinpath("submitted").mkdir(
        parents=True
    )
    (folder / "slurm.id").write_text("Submitted batch job 7\n")
    (folder / "lsf.id").write_text("7\n")
    return folder


def state(batch, scheduler=Slurm):
    """Return the state that a new packjob command would see."""
    return scheduler(LocalTransport()).status(str(batch), [JobHandle()])[0].state


def test_slurms_commands_get_none_of_the_users_filters(program, batch, monkeypatch):
    for name in ("SQUEUE_ACCOUNT", "SCANCEL_STATE", "SLURM_CLUSTERS", "SLURM_CONF"):
        monkeypatch.setenv(name, "other")
    clean = '[ "${SQUEUE_ACCOUNT-}${SCANCEL_STATE-}${SLURM_CLUSTERS-}$SLURM_CONF" = other ]'
    program("squeue", f"! {clean} || {RUNNING}")
    program("scancel", f'{clean} && echo "$@" >killed')
    assert state(batch) == State.RUNNING
    Slurm(LocalTransport()).cancel(str(batch), [JobHandle()], True)
    assert (batch / "killed").read_text() == "7\n"


@pytest.mark.parametrize("answer", ["Submitted batch job 7 on cluster far", "7;far"])
def test_the_cluster_that_took_the_job_is_asked(program, batch, answer):
    (batch / "slurm.id").write_text(f"{answer}\n")
    program("squeue", f'echo "CLUSTER: far"; [ "$SLURM_CLUSTERS" != far ] || {RUNNING}')
    assert state(batch) == State.RUNNING


def test_a_job_whose_project_was_renamed_is_still_its_own(program, batch):
    program("squeue", "echo '7|RUNNING|None|/old/name/packjob-runs/RUN'")
    assert state(batch) == State.RUNNING


def test_a_job_missing_from_one_listing_is_not_lost(program, batch):
    program("squeue", f"mkdir asked || {RUNNING}")
    assert state(batch) == State.RUNNING


def test_a_job_that_was_not_listed_is_asked_about_again(program, batch):
    program("squeue", "true")
    assert state(batch) == State.LOST
    program("squeue", RUNNING)
    assert state(batch) == State.RUNNING
    (batch / "slurm.end").write_text(json.dumps({"0": ["lost", "Slurm no longer lists it"]}))
    assert state(batch) == State.RUNNING


def test_a_forgotten_job_with_an_exit_record_is_not_asked_about_again(program, batch):
    Exit("u", 1, 0, None, "node", 0, 1).save(batch / "exit.json")
    program("squeue", "true")
    assert state(batch) == State.LOST
    program("squeue", "exit 1")
    assert state(batch) == State.LOST


def test_lsf_is_asked_again_and_without_the_users_format(program, batch, monkeypatch):
    monkeypatch.setenv("LSB_BJOBS_FORMAT", "jobid")
    program("bjobs", "echo 'Job <7> is not found'")
    assert state(batch, Lsf) == State.LOST
    row = {"JOBID": "7", "JOBINDEX": "0", "STAT": "RUN", "EXIT_REASON": "", "SUB_CWD": "/runs/RUN"}
    program("bjobs", f"[ -n \"$LSB_BJOBS_FORMAT\" ] || echo '{json.dumps({'RECORDS': [row]})}'")
    assert state(batch, Lsf) == State.RUNNING


def test_htcondors_commands_go_to_the_schedd_that_took_the_job(program, batch, monkeypatch):
    program("condor_config_val", "echo first")
    monkeypatch.setenv("_condor_COLLECTOR_HOST", "pool")
    schedd.record(transport := LocalTransport(), str(batch))
    for name in ("_CONDOR_SCHEDD_HOST", "_condor_SCHEDD_NAME", "_condor_SEC_TOKEN_DIRECTORY"):
        monkeypatch.setenv(name, "later")
    printed = transport.run(str(batch), schedd.command("env")).stdout.splitlines()
    assert {line for line in printed if line.lower().startswith("_condor_")} == {
        "_condor_COLLECTOR_HOST=pool",
        "_condor_SCHEDD_HOST=first",
        "_condor_SEC_TOKEN_DIRECTORY=later",
    }
