"""What only LSF has, against its stand-in."""

import json

import pytest

from tests.integration.user import on, until

LSF = on("lsf")
RANKS = "echo $RANK/$WORLD_SIZE $NODE_RANK.$LOCAL_RANK $LSB_HOST $CUDA_VISIBLE_DEVICES"


def job_of(lsf, user):
    (job,) = lsf.named(user.unit()["job_id"])
    return job


@LSF
def test_ranks_fill_one_host_after_the_other(plain, submit):
    shape = ["--nodes=2", "--tasks-per-node=2", "--cpus=3", "--gpus=2"]
    told = plain()(*submit, *shape, "--wait", "sh", "-c", RANKS).stdout
    assert sorted(told.splitlines()) == [
        *("0/4 0.0 host-a 0,1", "1/4 0.1 host-a 0,1"),
        *("2/4 1.0 host-b 0,1", "3/4 1.1 host-b 0,1"),
    ]


@LSF
def test_a_rank_that_fails_stops_the_others(plain, submit):
    script = (
        "[ $RANK = 0 ] && { until [ -e up ]; do sleep 0.1; done; exit 4; }; "
        "trap 'touch stopped; exit 1' TERM; touch up; sleep 300 & wait"
    )
    user = plain()
    user(*submit, "--nodes=2", "--wait", "sh", "-c", script, code=1)
    assert (user.unit()["exit_code"], set(user.outputs)) == (4, {"up", "stopped"})


@LSF
def test_a_sweep_is_split_at_the_sites_limit_and_keeps_to_at_once(plain, submit, lsf, monkeypatch):
    monkeypatch.setattr(lsf, "largest_array", 2)
    user = plain("command: echo {{x}}\nsweep: {x: [a, b, c]}\nat_once: 1")
    user(*submit, "--wait")
    assert [(user.latest / f"units/x={x}/stdout").read_text() for x in "abc"] == [
        "a\n",
        "b\n",
        "c\n",
    ]
    ids = [unit["job_id"] for unit in user.units().values()]
    first = int(ids[0].partition("[")[0])
    assert ids == [f"{first}[1]", f"{first}[2]", f"{first + 1}[1]"]
    a, b, c = (json.loads((user.latest / f"units/x={x}/exit.json").read_text()) for x in "abc")
    assert a["ended"] < b["started"] < b["ended"] < c["started"]


@pytest.mark.exhaustive
@LSF
def test_cancelling_an_array_lets_no_later_one_start_early(plain, submit, lsf, monkeypatch):
    monkeypatch.setattr(lsf, "largest_array", 1)
    user = plain("command: sleep {{x}}\nsweep: {x: [301, 302, 303]}\nat_once: 1")
    user(*submit)
    user("cancel", "--unit", "x=302")
    lsf.dispatch()
    assert user.states() == ["running", "cancelled", "queued"]
    user("cancel")
    until(lambda: user.states() == ["cancelled"] * 3)


@pytest.mark.exhaustive
@LSF
@pytest.mark.parametrize(
    ("reason", "state", "cause"),
    [
        ("TERM_MEMLIMIT", "failed", "memory"),
        ("TERM_RUNLIMIT", "failed", "time"),
        ("TERM_OWNER", "cancelled", "cancelled"),
    ],
)
def test_an_ending_is_known_after_lsf_has_forgotten_the_job(
    plain, submit, lsf, reason, state, cause
):
    user = plain("retries: 1" * (reason != "TERM_RUNLIMIT"))
    user(*submit, "sh", "-c", "echo ready; exec sleep 300")
    user.awaits("ready")
    (job := job_of(lsf, user)).terminate(reason)
    until(lambda: job.has_ended)
    lsf.forget()
    assert (user.unit()["state"], user.unit()["attempts"], user.why()[0]) == (state, 1, cause)


@pytest.mark.exhaustive
@LSF
def test_sigterm_comes_before_a_limit_of_whole_minutes(plain, submit):
    user = plain()
    script = "trap 'touch saved; exit 0' TERM; sleep 300 & wait"
    user(*submit, "--time=1m", "--wait", "sh", "-c", script, code=1)
    assert (set(user.outputs), user.why()[0]) == ({"saved"}, "time")


@pytest.mark.exhaustive
@LSF
def test_a_requeued_job_goes_on_from_its_checkpoint(plain, submit, lsf):
    user = plain("checkpoint: ckpt")
    script = "[ -e ckpt ] && exec cat ckpt; echo saved >ckpt; echo ready; exec sleep 300"
    user(*submit, "sh", "-c", script)
    user.awaits("ready")
    user.running("brequeue")(user.unit()["job_id"])
    assert user.reaches("done")["attempts"] == 2
    assert user("logs").stdout == "ready\nsaved\n"


@pytest.mark.exhaustive
@LSF
def test_a_second_cancel_ends_a_job_that_ignores_the_first(plain, submit):
    user = plain("grace: 10m")
    user(*submit, "sh", "-c", "trap '' INT TERM; echo ready; sleep 600")
    user.awaits("ready")
    user("cancel")
    assert user.unit()["state"] == "running"
    user("cancel")
    user.reaches("cancelled")


@pytest.mark.exhaustive
@LSF
def test_a_refusal_is_told_and_a_retry_is_not_taken_for_the_earlier_job(plain, submit):
    user = plain()
    user(*submit, "--wait", "false", code=1)
    assert "nope: No such queue" in user("retry", "--queue=nope", code=1).stderr
    assert (user.unit()["state"], "No such queue" in user.unit()["detail"]) == ("failed", True)


@pytest.mark.exhaustive
@LSF
def test_a_held_job_and_an_lsf_that_is_down(plain, submit, lsf, monkeypatch):
    user = plain("lsf: {options: -H}")
    user(*submit, "true")
    assert user.unit()["state"] == "held"
    with monkeypatch.context() as patch:
        patch.setattr(lsf, "is_down", True)
        assert "LSF is down" in user("status", code=1).stderr
    user("cancel")
    assert user.unit()["state"] == "cancelled"


@pytest.mark.exhaustive
@LSF
def test_a_job_whose_id_was_lost_is_found_by_its_folder(plain, submit, lsf):
    site = lsf.variant("mute", submit_command=["sh", "-c", 'bsub "$@" >/dev/null', "sh"])
    assert plain()("submit", "--site", site, "--wait", "echo", "ran").stdout == "ran\n"


@pytest.mark.exhaustive
@LSF
def test_a_large_sweep_is_few_arrays_and_one_question(plain, submit, lsf):
    user = plain("command: echo {{x}}\nlsf: {options: -H}")
    user(*submit, "--sweep", "x=" + ",".join(map(str, range(2100))))
    lsf.calls.clear()
    units = user.units().values()
    assert lsf.calls == ["bjobs"]
    assert len({unit["job_id"].partition("[")[0] for unit in units}) == 3
    user("cancel")
    assert user.states() == ["cancelled"] * 2100
    lsf.forget()


@pytest.mark.exhaustive
@LSF
def test_a_sites_docker_profile_runs_the_image(plain, submit, lsf, pool):
    site = lsf.variant(
        "profiled", registry=pool.keys["registry"], mounts=[], lsf={"application": "docker"}
    )
    script = (
        "echo {{x}} $(which python) $TOKEN $PACKJOB_ATTEMPT | tee made; [ {{x}} = 1 ] && exit 0; "
        "[ $PACKJOB_ATTEMPT = 2 ] || exit 1; "
        "trap 'touch saved; exit' TERM; echo up; sleep 300 & wait"
    )
    keys = f"command: {script}\nshell: true\nsweep: {{x: [1, 2]}}\nsecrets: TOKEN\nretries: 1"
    user = plain(keys).setting(TOKEN="hush")
    assert "with docker" in user("submit", "--site", site).stderr
    until(lambda: "up" in user("logs", "--unit=x=2").stdout and user.states()[0] == "done")
    user("cancel")
    until(lambda: user.states() == ["done", "cancelled"])
    assert (user.latest / "units/x=1/outputs/made").read_text() == "1 /opt/env/bin/python hush 1\n"
    assert (user.latest / "units/x=2/outputs/saved").exists()


@LSF
def test_a_sweep_is_seen_and_cancelled_whatever_format_the_user_has_set(plain, submit):
    user = plain().setting(LSB_BJOBS_FORMAT="jobid")
    user(*submit, "--sweep=x=1,2", "sh", "-c", "echo {{x}}; sleep 300")
    until(lambda: "running" in user.states())
    user("cancel")
    until(lambda: user.states() == ["cancelled"] * 2)


@pytest.mark.exhaustive
@LSF
def test_a_site_may_take_the_image_and_its_mounts_in_its_own_way(
    plain, submit, lsf, pool, tmp_path
):
    table = {"docker_option": "-a docker({{image}})", "mount_variable": "LSF_DOCKER_VOLUMES"}
    site = lsf.variant("esub", registry=pool.keys["registry"], mounts=[], lsf=table)
    (tmp_path / "a").write_text("mounted\n")
    user = plain(f"mounts: ['{tmp_path}:/data:ro']")
    assert user("submit", "--site", site, "--wait", "cat", "/data/a").stdout == "mounted\n"
