"""Programs for the real Hydra, with only the launcher's name changed."""

import pytest

from tests.integration.user import on

APP = """
import logging, hydra
from omegaconf import OmegaConf

OmegaConf.register_new_resolver("twice", lambda x: 2 * x)

@hydra.main(version_base="1.1", config_path="conf", config_name="config")
def train(config):
    logging.getLogger(__name__).info(open(hydra.utils.to_absolute_path("data")).read())
    open("model", "w").write(config.db.name)
    return 1 / config.optim.doubled

train()
"""
FILES = {
    "conf/config.yaml": "defaults: [{db: a}, _self_]\noptim: {lr: 1.0, doubled: '${twice:${.lr}}'}",
    "conf/db/a.yaml": "name: first",
    "conf/db/b.yaml": "name: second",
    "data": "rows",
}
LAUNCHER = ["-m", "hydra/launcher=packjob"]


@pytest.mark.exhaustive
@on("local", "slurm", "htcondor")
def test_a_sweep_is_one_run_and_its_folders_come_back(python, submit):
    user, run = python
    user.write(FILES)
    flags = ["hydra.launcher.mem_gb=1", "db=b", "optim.lr=0.25,0"]
    assert "ZeroDivisionError" in run(APP, *LAUNCHER, *flags, on=submit, code=1).stderr
    assert [(row["vars"], row["state"], row["metrics"]) for row in user.rows()] == [
        ({"call": "0", "optim.lr": "0.25"}, "done", {"result": 2}),
        ({"call": "1", "optim.lr": "0"}, "failed", {"result": None}),
    ]
    assert {unit["memory_mib"] for unit in user.units().values()} == {1024}
    (first,) = user.folder.glob("multirun/*/*/0")
    assert (first / "model").read_text() == "second"
    assert (first / "main.log").read_text().endswith("[__main__][INFO] - rows\n")
    assert "optuna" not in str(user.lock)


@pytest.mark.exhaustive
@on("local", "slurm", "htcondor")
def test_the_optuna_sweeper_gets_the_returned_values(python, submit):
    user, run = python
    user.write(FILES)
    sweeper = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "optim.lr=choice(4,4.0)"]
    run(APP, *LAUNCHER, *sweeper, on=submit)
    (results,) = user.folder.glob("multirun/*/*/optimization_results.yaml")
    assert "best_value: 0.125" in results.read_text()
    assert "optuna" not in str(user.lock)
