"""examples/finetune on the mini HTCondor pool, with a pretrained model from huggingface.co."""

import json
import re

import pytest

from tests.integration.user import until

TOO_LITTLE, ENOUGH = "1G", "4G"
SUBMIT = ["submit", "--site", "mini-htcondor", "--gpus", "1"]


@pytest.fixture(autouse=True)
def _free_gpus(pool):
    """After Docker's memory kill, HTCondor's starter keeps its slot for the job's vacate time."""
    yield
    pool.login.exec_run(["pkill", "-KILL", "-x", "condor_starter"], user="root")
    until(lambda: not pool.ask("condor_status", "-constraint", "DynamicSlot", "-af", "Name"))


@pytest.mark.exhaustive
@pytest.mark.timeout(1500)
def test_a_job_that_is_killed_for_memory_ends_with_the_same_weights_after_a_retry(pool, cloner):
    user = cloner("examples/finetune")
    user(*SUBMIT, "--wait")
    undisturbed = user.outputs
    metrics = json.loads(undisturbed["metrics.json"])
    assert metrics["loss"] < metrics["loss_before"] / 2

    told = user(*SUBMIT, "--memory", TOO_LITTLE, "--wait", code=1).stdout
    assert user.unit()["state"] in ("held", "failed")
    assert user.why()[0] == "memory"
    saved = re.findall(r"saved a checkpoint at step (\d+)", told)[-1]
    assert 0 < int(saved) < metrics["steps"]

    assert f"resumed at step {saved}\n" in user("retry", "--memory", ENOUGH, "--wait").stdout
    assert user.unit()["state"] == "done"
    names = ("metrics.json", "weights.safetensors")
    assert [name for name in names if user.outputs[name] != undisturbed[name]] == []
