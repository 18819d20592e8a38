"""Code that asks for its CPUs, its commit or its version runs as it does on a login node."""

import re

import pytest

from tests.integration.user import rarely
from tests.repositories import commit, git

COUNTS = "import os; print(os.cpu_count(), len(os.sched_getaffinity(0)))"
WORKERS = """
from joblib import Parallel, delayed
def threads():
    import os, numpy, threadpoolctl
    return threadpoolctl.threadpool_info()[0]["num_threads"], int(os.environ["OMP_NUM_THREADS"])
print(*threads(), *Parallel(2)([delayed(threads)()])[0])
"""
VERSIONS = "import importlib.metadata as m, toy; print(toy.__version__, m.version('toy'))"
PROJECT = """
[project]
name = "toy"
dynamic = ["version"]
[build-system]
"""
BACKENDS = {
    "setuptools_scm": """requires = ["setuptools", "setuptools_scm"]
build-backend = "setuptools.build_meta"
[tool.setuptools_scm]
version_file = "src/toy/_version.py"
""",
    "hatch-vcs": """requires = ["hatchling", "hatch-vcs"]
build-backend = "hatchling.build"
[tool.hatch]
version.source = "vcs"
build.hooks.vcs.version-file = "src/toy/_version.py"
""",
    # With dependencies to find, the solver runs the backend too.
    "setup.py": """requires = ["setuptools", "setuptools_scm"]
[tool.setuptools_scm]
write_to = "src/toy/_version.py"
""",
    "pdm": """requires = ["pdm-backend"]
build-backend = "pdm.backend"
[tool.pdm.version]
source = "scm"
write_to = "toy/_version.py"
write_template = "__version__ = '{}'"
""",
}
LIGHTNING = """
import sys, torch, pytorch_lightning as lightning
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)
    def training_step(self, batch, _):
        print(f"rank {self.global_rank}/{self.trainer.world_size}/{torch.get_num_threads()}")
        return self.layer(batch).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)
quiet = dict(logger=False, enable_progress_bar=False, enable_checkpointing=False)
nodes = int(sys.argv[1])
trainer = lightning.Trainer(accelerator="cpu", devices=2, num_nodes=nodes, max_steps=1, **quiet)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(8, 2)))
"""
TORCH = """channels: [conda-forge]
dependencies: [python=3.12, pytorch-cpu, nomkl, numpy, pip, {pip: [pytorch-lightning]}]"""


def test_one_cpu_counts_as_one_whatever_the_script_does_to_pythonpath(plain):
    assert (
        plain()("run", "--cpus=1", "sh", "-c", f"PYTHONPATH=. python -c '{COUNTS}'").stdout
        == "1 1\n"
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("python", ["3.6", "3.14"])
def test_the_oldest_and_newest_pythons_count_the_request(newcomer, python):
    user = newcomer().write({"packjob.yaml": f"environment: {{python: '{python}'}}"})
    assert user("run", "--cpus=1", "python", "-c", COUNTS).stdout == "1 1\n"


@pytest.mark.exhaustive
def test_joblibs_workers_share_the_threads_unless_the_user_sets_them(newcomer):
    user = newcomer().write({"requirements.txt": "joblib\nnumpy\nthreadpoolctl", "a.py": WORKERS})
    assert user("run", "--cpus=2", "a.py").stdout == "2 2 1 1\n"
    assert user("run", "--cpus=2", "--env=OMP_NUM_THREADS=1", "a.py").stdout == "1 1 1 1\n"
    assert user("run", "--cpus=2", "--env=OMP_NUM_THREADS=2", "a.py").stdout == "2 2 1 2\n"


@pytest.mark.exhaustive
def test_a_mount_may_take_the_place_of_var_tmp(plain, tmp_path):
    plain(f"mounts: ['{tmp_path}:/var/tmp']")("run", "touch", "/var/tmp/made")
    assert (tmp_path / "made").exists()


@pytest.mark.exhaustive
def test_a_retry_a_rerun_and_an_export_have_the_original_commit(newcomer, tmp_path):
    ask = "import git; print(git.Repo(search_parent_directories=True).head.object.hexsha); exit(1)"
    user = newcomer()
    first = commit(user.folder, {"requirements.txt": "gitpython", "main.py": ask})
    assert user("run", "main.py", code=1).stdout.split() == [first]
    assert user.outputs == {}
    commit(user.folder, {"main.py": ""})
    user("export", "-o", tmp_path / "run.tar")
    for again in (["retry"], ["rerun"], ["rerun", tmp_path / "run.tar"]):
        assert user(*again, "--wait", code=1).stdout.split() == [first]


@pytest.mark.parametrize("backend", ["hatch-vcs", *rarely("setuptools_scm", "setup.py", "pdm")])
def test_a_version_from_git_follows_the_tag_and_leaves_the_project_alone(plain, backend):
    user = plain().write({"src/toy/__init__.py": "from toy._version import __version__"})
    if backend == "setup.py":
        user.write(
            {"setup.py": "import setuptools; setuptools.setup()", "requirements.txt": "-e ."}
        )
    ignored = "packjob.lock\npackjob-runs\n_version.py"
    commit(user.folder, {"pyproject.toml": PROJECT + BACKENDS[backend], ".gitignore": ignored})
    locks = set()
    for version in ("1.4.0", "1.5.0"):
        git(user.folder, "commit", "--allow-empty", "-qm", "Release")
        git(user.folder, "tag", f"v{version}")
        assert user("run", "python", "-c", VERSIONS).stdout.split() == [version, version]
        locks.add((user.folder / "packjob.lock").read_text())
    left = git(user.folder, "status", "--porcelain", "--ignored").splitlines()
    assert (left, len(locks)) == (["!! packjob-runs/", "!! packjob.lock"], 1)


@pytest.mark.exhaustive
@pytest.mark.parametrize("submit", ["slurm"], indirect=True)
@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        (1, ["--cpus=2"]),
        (1, ["--tasks-per-node=2"]),
        (2, ["--cpus=2"]),
        (2, ["--cpus=2", "torchrun", "--nproc-per-node=2"]),
    ],
)
def test_lightning_has_one_process_for_each_device(newcomer, submit, nodes, words):
    user = newcomer().write({"environment.yml": TORCH, "train.py": LIGHTNING})
    printed = user(*submit, "--wait", f"--nodes={nodes}", *words, "train.py", str(nodes)).stdout
    assert sorted(re.findall(r"rank (\d/\d/\d)", printed)) == [
        f"{rank}/{2 * nodes}/1" for rank in range(2 * nodes)
    ]
