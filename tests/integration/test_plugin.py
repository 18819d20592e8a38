"""A backend from another package serves the commands that the contract suite does not cover."""

import json
import os

import pytest

from tests.integration.user import until

SUBMIT = ("submit", "--site", "spool", "--memory", "1G")


@pytest.mark.parametrize(("table", "nice"), [("", 3), ("spool: {nice: 1}", 1)])
def test_its_table_in_the_project_beats_that_in_the_site(spool, plain, table, nice):
    ran = spool(plain(table))(*SUBMIT, "--wait", "python", "-c", "import os; print(os.nice(0))")
    assert int(ran.stdout) == min(os.nice(0) + nice, 19)


def test_its_keys_are_checked_and_exist_only_where_it_is_installed(spool, plain):
    user = plain("spool: {nise: 1}")
    assert 'Did you mean "nice"?' in spool(user)("plan", "true", code=2).stderr
    assert "spool" in json.loads(spool(user)("schema").stdout)["properties"]
    assert "spool" not in json.loads(user("schema").stdout)["properties"]


def test_a_sweep_is_cancelled_by_unit_and_retried(spool, plain, tmp_path):
    user = spool(plain(f"sweep: {{n: [1, 2, 3]}}\nmounts: ['{tmp_path}:/gate']"))
    user(*SUBMIT, "sh", "-c", "until [ -e /gate/open ]; do sleep 0.1; done; echo {{ n }} >made")
    try:
        until(lambda: user.states() == ["running", "queued", "queued"])
        user("cancel", "--unit", "n=2")
    finally:
        (tmp_path / "open").touch()
    until(lambda: user.states() == ["done", "cancelled", "done"])
    user("retry", "--wait")
    made = sorted(user.latest.glob("units/*/outputs/made"))
    assert [path.read_text() for path in made] == ["1\n", "2\n", "3\n"]


def test_a_single_job_is_retried_in_the_same_folder(spool, plain, tmp_path):
    user = spool(plain(f"mounts: ['{tmp_path}:/gate']"))
    user(*SUBMIT, "--wait", "test", "-e", "/gate/open", code=1)
    (tmp_path / "open").touch()
    user("retry", "--wait")
    assert (user.unit()["state"], user.unit()["attempts"]) == ("done", 2)


def test_it_adds_its_flag_to_site_add_and_lists_its_hosts(spool, newcomer, tmp_path):
    user = spool(newcomer()).setting(PACKJOB_CONFIG=tmp_path)
    added = json.loads(user("site", "add", "lab", "--nice", "7", "--json").stdout)
    assert (added["scheduler"], added["spool"], added["kubernetes"]) == (
        "spool",
        {"nice": "7"},
        None,
    )
    (listed,) = json.loads(user("site", "list", "--json").stdout)["sites"]
    assert listed["nice"] == 7
    cpus = json.loads(user("gpus", "--site", "lab", "--json").stdout)["cpus"]
    assert cpus["all_hosts"]["total"] > 0
    assert 'no mini cluster for "spool"' in user("pool", "up", "spool", code=2).stderr
