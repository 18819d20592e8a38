"""Programs for the real submitit, with only the cluster's name changed."""

import pytest

from tests.integration.user import on

START = """
import os, pathlib, pickle, signal, time, submitit
executor = submitit.AutoExecutor(folder="logs/%j", cluster="packjob", slurm_max_num_timeout=1)
"""
USUAL = """
def where(greeting):
    job = submitit.JobEnvironment()
    print(greeting, os.environ["WHO"])
    return job.job_id, submitit.helpers.TorchDistributedEnvironment().export().world_size

executor.update_parameters(
    timeout_min=4, slurm_mem="300M", slurm_comment="a b", slurm_setup=["export WHO='{{you}}'"]
)
with executor.batch():
    jobs = [executor.submit(where, "hello"), executor.submit(divmod, 1, 0)]
    jobs.append(executor.submit(os._exit, 3))
assert pickle.loads(pickle.dumps(jobs[0])).result() == (jobs[0].job_id, 1)
assert jobs[0].stdout() == jobs[0].paths.stdout.read_text() == "hello {{you}}\\n"
assert "ZeroDivisionError" in str(jobs[1].exception())
assert isinstance(jobs[2].exception(), submitit.core.utils.UncompletedJobError)
print(submitit.AutoExecutor.which(), *(job.state for job in jobs), jobs[1].submission().args)
"""
# The first start requeues itself, and each later one meets its time limit.
RESUMING = """
class Training(submitit.helpers.Checkpointable):
    starts = 0

    def __call__(self, model, last):
        self.starts += 1
        model.parent.mkdir(exist_ok=True)
        with model.open("a") as file:
            file.write(f"{self.starts} ")
        if self.starts == 1:
            os.kill(os.getpid(), signal.SIGUSR2)
        time.sleep(0 if self.starts == last else 600)
        return os.environ["PACKJOB_ATTEMPT"]

executor.update_parameters(packjob_keywords={"time": "14s"})  # both of the first two starts fit
model = pathlib.Path(__file__).parent / "logs/model"
print(executor.submit(Training(), model, %d).result(), model.read_text())
"""


@on("local", others=["slurm", "htcondor"])
def test_jobs_of_a_batch_have_their_results_logs_errors_and_parameters(python, submit):
    user, run = python
    done = run(START + USUAL, on=submit)
    assert done.stdout == "local COMPLETED FAILED FAILED (1, 0)\n"
    assert {unit["memory_mib"] for unit in user.units().values()} == {300}
    scripts = "".join(path.read_text() for path in user.latest.glob("submitted/*/job.sbatch"))
    is_used, is_reported = "--comment" in scripts, "ignores comment" in done.stderr
    assert (is_used, is_reported) == ("mini-slurm" in submit, "mini-slurm" not in submit)


@on("local", others=["slurm", "htcondor"])
def test_a_requeued_job_goes_on_from_its_checkpoint_with_its_files(python, submit):
    _, run = python
    assert run(START + RESUMING % 3, on=submit).stdout == "2 1 2 3 \n"


@pytest.mark.exhaustive
def test_too_many_timeouts_fail_the_job_and_a_retry_goes_on(python):
    user, run = python
    assert "more than max_num_timeout" in run(START + RESUMING % 4, code=1).stderr
    user("retry", "--wait")
    assert user.outputs["logs/model"] == b"1 2 3 4 "


@pytest.mark.exhaustive
@pytest.mark.parametrize("is_mounted", [False, True])
def test_a_job_writes_into_a_folder_outside_the_project(python, tmp_path, is_mounted):
    user, run = python
    user.write({"packjob.yaml": f"outputs: [kept]\nmounts: {[str(tmp_path)] * is_mounted}"})
    script = f"""
import pathlib, submitit
def train(model):
    for path in (model, pathlib.Path("kept"), pathlib.Path("other")):
        path.write_text("new")
folder = pathlib.Path("{tmp_path}")
submitit.AutoExecutor(folder, cluster="packjob").submit(train, folder / "model").result()
"""
    run(script)
    assert (tmp_path / "model").read_text() == "new"
    assert ("kept" in user.outputs, "other" in user.outputs) == (True, False)


@on(others=["slurm"])
def test_each_task_has_its_rank_and_result(python, submit):
    script = """
def ranks():
    torch = submitit.helpers.TorchDistributedEnvironment().export()
    return torch.rank, torch.local_rank, torch.world_size, torch.master_addr

executor.update_parameters(nodes=2, tasks_per_node=1)
print(executor.submit(ranks).results())
"""
    assert python[1](START + script, on=submit).stdout == (
        "[(0, 0, 2, 'node1'), (1, 0, 2, 'node1')]\n"
    )
