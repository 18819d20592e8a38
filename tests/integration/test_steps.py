"""Pipelines: what is reused, what a step can see, and how the other commands treat steps."""

import json
import shutil

import pytest

from tests.integration import pipelines
from tests.integration.barrier import WAIT
from tests.integration.pipelines import REPORT, ran, units
from tests.integration.user import on, until

CLUSTERS = ["slurm", "htcondor", "kubernetes", "lsf", "box"]


@pytest.fixture(scope="module")
def _finished(plain):
    (user := pipelines.project(plain))("run")
    return user


@pytest.fixture
def finished(_finished, newcomer):
    """A copy of a project whose pipeline has run once."""
    shutil.copytree(
        _finished.folder, (user := newcomer()).folder, symlinks=True, dirs_exist_ok=True
    )
    return user


def edit(user, old, new):
    text = (user.folder / "packjob.yaml").read_text()
    assert old in text
    return user.write({"packjob.yaml": text.replace(old, new)})


def reasons(user, *flags):
    planned = json.loads(user("plan", "--json", *flags).stdout)["units"]
    return {unit["step"]: unit["reason"] for unit in planned if not unit["reused_from"]}


def test_another_value_runs_its_own_units_and_those_that_take_all(finished):
    edit(finished, "n: [1, 2]", "n: [1, 3, 2]")("run")
    assert ran(finished) == ["train/n=3", "score/n=3", "report"]
    assert finished("logs", "--step", "report").stdout.startswith("rows 3\nscore/n=1/score:rows 1")
    losses = {row["unit"]: row["metrics"]["loss"] for row in finished.rows("--step", "train")}
    assert losses == {"n=1": 6e-05, "n=3": 4e-05, "n=2": 5e-05}


def test_with_nothing_changed_the_new_run_has_the_results_and_no_job(finished):
    first = finished.latest.resolve().name
    told = json.loads(finished("submit", "--scheduler", "local", "--memory", "1G", "--json").stdout)
    assert {(u["state"], u["reused_from"], u["job_id"]) for u in told["units"]} == {
        ("done", first, None)
    }
    assert finished.latest.resolve().name == told["run"] != first
    assert (finished.latest / "units/score,n=2/outputs/score").read_text() == "rows 2\n"
    assert {row["reused_from"] for row in finished.rows()} == {first}


def test_plan_says_what_would_run_and_why(finished):
    assert reasons(finished) == {}
    assert set(reasons(finished, "--no-reuse").values()) == {"--no-reuse is given"}
    finished.write({"train.sh": pipelines.SCRIPTS["train.sh"] + "# edited"})
    assert reasons(finished) == {
        "train": "train.sh has changed",
        "score": "new files from train",
        "report": "train.sh has changed",
    }
    assert "`-> train" in finished("plan").stdout
    assert reasons(finished, "--step", "prepare") == {}


def test_a_result_that_was_edited_or_that_may_have_read_a_mount_is_not_reused(finished, tmp_path):
    edit(finished, "    outputs: [data/]", f"    outputs: [data/]\n    mounts: [{tmp_path}]")
    assert f"the mount {tmp_path} may have changed" in reasons(finished)["prepare"]
    edit(finished, f"\n    mounts: [{tmp_path}]", "")
    (finished.latest / "units/score,n=1/outputs/score").write_text("better")
    assert "outputs/score has changed since the job wrote it" in reasons(finished)["score"]


def test_an_output_that_cp_p_replaced_is_not_reused_and_one_that_was_only_viewed_is(plain):
    (user := plain("steps: {a: {command: cp packjob.yaml x}}"))("run")
    (swap := user.latest / "units/a/outputs/.x.swp").touch()
    swap.unlink()
    assert reasons(user) == {}
    shutil.copy2(user.folder / "packjob.lock", swap.with_name("x"))
    assert "outputs/x has changed" in reasons(user)["a"]


def test_another_pattern_for_the_metric_chooses_the_best_again(finished):
    assert list(reasons(edit(finished, "'loss (", "'loss  ?("), "--step=score")) == []
    assert list(reasons(finished)) == ["report"]


def test_two_steps_cannot_hand_over_files_of_one_name(plain):
    first = "a: {command: touch r}, b: {command: touch r}"
    user = plain(f"steps: {{{first}, c: {{command: cat r, inputs: [step:a, step:b]}}}}")
    assert "b and another step both have r" in user("run", code=125).stderr


def test_a_unit_runs_again_if_the_one_before_it_did_although_unchanged(finished):
    finished("run", "--step", "prepare", "--no-reuse")
    assert list(reasons(finished)) == ["train", "score", "report"]


def test_a_file_that_is_not_among_the_code_is_not_there(plain):
    user = plain(
        "steps: {one: {command: cat helper, code: [other]}, two: {command: 'true', after: one}}"
    )
    told = user.write({"helper": "", "other": ""})("run", code=1).stderr
    assert "helper: No such file" in told
    assert units(user) == {"one": "failed", "two": "cancelled"}
    assert "It was not started, because one failed." in user("why", "--step", "two").stdout


def test_a_metric_that_no_unit_gave_is_an_error_before_or_in_the_job(finished):
    edit(finished, "min: loss", "max: accuracy")
    error = 'best: no unit of train gave a number for the metric "accuracy"'
    assert error in finished("run", code=2).stderr
    finished("run", "--no-reuse", code=125)
    assert units(finished, "detail")["report"].startswith(error)


def test_a_link_that_a_step_plants_among_its_outputs_hands_over_nothing(plain, tmp_path):
    (tmp_path / "key").write_text("secret")
    plant = f"ln -s {tmp_path} /packjob/results/outputs/data"
    user = plain(
        f"steps: {{a: {{command: {plant}}}, b: {{command: cat data/key, inputs: step:a/data/key}}}}"
    )
    assert "secret" not in user("run", code=125).stdout
    assert "a left no output data/key" in units(user, "detail")["b"]


@pytest.mark.exhaustive
def test_an_export_runs_all_steps_elsewhere_and_a_past_run_verifies(finished, newcomer):
    finished.write({"report.sh": "cat model"})("run")
    finished("export", "-o", "run.tar")
    (other := newcomer())("rerun", finished.folder / "run.tar", "--scheduler", "local", "--wait")
    assert (len(ran(other)), other("logs", "--step", "report").stdout) == (6, "rows 2\n")
    other("rerun", "--step", "score", "--unit", "n=2", "--wait")
    assert ran(other) == ["prepare", "train/n=2", "score/n=2"]


@pytest.mark.exhaustive
def test_verify_rebuilds_a_pipeline_and_compares_the_outputs_of_all_its_units(finished):
    finished("verify", "latest")
    finished("verify", "--outputs")
    finished.write({"report.sh": "head -c 9 /dev/urandom >noise"})
    assert "report/noise" in finished("verify", "--outputs", code=1).stdout


@on("slurm", others=["htcondor", "kubernetes", "box"])
def test_results_are_reused_from_here_on_a_site_and_from_there_here(plain, submit):
    (user := pipelines.project(plain))("run", "--step", "prepare")
    user(*submit, "--step", "score")
    until(lambda: set(units(user).values()) == {"done"})  # and not fetched
    assert user("run").stdout == REPORT
    assert ran(user) == ["report"]


@pytest.mark.exhaustive
def test_a_result_outlives_the_removal_of_its_run_from_the_site(plain, cluster):
    user, site = pipelines.project(plain), ["--site", "mini-slurm"]
    user("submit", *site, "--step", "score", "--wait")
    assert "Removed the copy" in user("gc", *site).stderr
    user("submit", *site, "--wait")
    assert (ran(user), user("logs", "--step", "report").stdout) == (["report"], REPORT)


@on("local", others=CLUSTERS)
def test_a_retry_waits_for_the_units_that_still_run(plain, submit, barrier):
    script = f"echo $0 >model; if [ $0 = 1 ]; then {WAIT}; else [ -e /barrier/fixed ]; fi"
    user = plain(
        f"""{barrier.keys}resources: {{memory: 256M}}
steps:
  train:
    command: [sh, -c, '{script}', '{{{{n}}}}']
    sweep: {{n: [1, 2]}}
  report: {{command: [sh, -c, 'cat train/*/model'], inputs: step:train/model}}
"""
    )
    user(*submit)
    until(lambda: list(units(user).values()) == ["running", "failed", "cancelled"])
    (barrier.folder / "fixed").touch()
    user("retry")
    until(lambda: list(units(user).values()) == ["running", "done", "queued"])
    barrier.open()
    until(lambda: units(user)["report"] == "done")
    assert user("logs", "--step", "report").stdout == "1\n2\n"


@on("local", others=CLUSTERS)
def test_cancelling_a_unit_spares_its_siblings_and_cancelling_all_empties_the_queue(
    request, plain, submit, barrier
):
    (user := pipelines.project(plain, barrier.keys))(*submit)
    user("cancel", "--step", "report")
    until(lambda: units(user)["score/n=1"] == "done")
    assert [units(user)[name] for name in ("score/n=2", "report")] == ["queued", "cancelled"]
    user("cancel")
    until(lambda: not pipelines.queued(request, request.node.callspec.params["submit"]))
    until(lambda: list(units(user).values()).count("cancelled") == 3)


@pytest.mark.exhaustive
@pytest.mark.parametrize("fails", [False, True])
def test_steps_take_turns_under_a_limit_on_queued_jobs(plain, cluster, barrier, fails):
    user = pipelines.project(plain, barrier.keys)
    barrier.open()
    if not fails:
        (barrier.folder / "fixed").touch()
    user(
        "submit",
        "--site",
        cluster.variant("few", slurm={"max_queued": 2}),
        "--wait",
        code=int(fails),
    )
    states = units(user)
    assert states["score/n=1"] == "done"
    assert states["score/n=2"] == states["report"] == ("cancelled" if fails else "done")


@pytest.mark.exhaustive
def test_on_kubernetes_the_service_account_is_made_if_the_user_may(plain, kubernetes):
    user, site = (
        plain("steps: {a: {command: 'true'}, b: {command: 'true', after: a}}"),
        "mini-kubernetes",
    )
    kubernetes.admin("delete", "serviceaccount,role,rolebinding", "packjob-steps")
    told = user("submit", "--site", site, code=1).stderr
    assert "Ask the admin to run `kubectl" in told
    kubernetes.admin("create", "rolebinding", "owns", "--clusterrole=admin", "--user=researcher")
    try:
        assert "Made the service account" in user("submit", "--site", site, "--wait").stderr
    finally:
        kubernetes.admin("delete", "rolebinding", "owns")
