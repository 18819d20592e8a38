"""What a job's Python reports about its CPUs, and what its workers and launchers get."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from packjob.agent import protocol, startup
from packjob.agent.process import cpus, python_startup

# Stand-ins with the parts that the patches touch. test_ordinary_code.py runs the real packages.
ENVIRONMENTS = """
import os
class SLURMEnvironment:
    detect = staticmethod(lambda: True)
class LightningEnvironment:
    creates_processes_externally = property(lambda self: "LOCAL_RANK" in os.environ)
    def validate_settings(self, num_devices, num_nodes): pass
"""
LIGHTNING = "from lightning_fabric.plugins.environments import *\n"


@pytest.fixture
def python(tmp_path):
    """Runs code as a job with some CPUs would, and gives the words that it prints."""
    python_startup.install(tmp_path)
    (plugins := tmp_path / "lightning_fabric/plugins").mkdir(parents=True)
    (plugins / "environments.py").write_text(ENVIRONMENTS)
    (tmp_path / "psutil").symlink_to(Path(psutil.__file__).parent)

    def run(code, count=1, **own):
        env = python_startup.enabled({"PYTHONNOUSERSITE": "1", "PATH": os.defpath}, tmp_path) | own
        # A virtual environment has no user site.
        command = [sys._base_executable, "-c", f"import os\n{code}"]
        env |= cpus.defaults(count, env)
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        return (done.stdout + done.stderr).split()

    return run


def test_every_way_to_count_gives_the_request_and_pins_nothing(python):
    code = """import multiprocessing, psutil, site, subprocess
os.sched_setaffinity(0, os.sched_getaffinity(0))
print(os.cpu_count(), multiprocessing.cpu_count(), len(os.sched_getaffinity(0)))
print(psutil.cpu_count(), psutil.cpu_count(logical=False) or 1, subprocess.getoutput("nproc"))
print(len(psutil.Process().cpu_affinity()), site.ENABLE_USER_SITE)"""
    assert python(code, PYTHONPATH=".") == [*"111111", str(len(os.sched_getaffinity(0))), "False"]


def test_a_users_count_wins_and_a_whole_node_has_its_own(python):
    assert python("print(os.cpu_count())", PYTHON_CPU_COUNT="7") == ["7"]
    assert python("print(os.cpu_count())", None) == [str(os.cpu_count())]


def test_torchruns_ranks_share_only_the_threads_that_the_user_did_not_set(python):
    code = "print(os.environ['OMP_NUM_THREADS'], os.environ['RAYON_NUM_THREADS'])"
    torchrun = {"TORCHELASTIC_RUN_ID": "none", "LOCAL_WORLD_SIZE": "4"}
    assert python(code, 8, **torchrun) == ["2", "2"]
    assert python(code, 8, **torchrun, OMP_NUM_THREADS="8") == ["8", "2"]
    assert python(code, 8, LOCAL_WORLD_SIZE="4") == ["8", "8"]  # each task has CPUs of its own


@pytest.mark.parametrize(("layout", "is_external"), [("2x1", "False"), ("1x2", "True")])
def test_lightning_starts_processes_only_from_a_nodes_single_task(python, layout, is_external):
    code = "print(SLURMEnvironment.detect(), LightningEnvironment().creates_processes_externally)"
    assert python(LIGHTNING + code, PACKJOB_LAYOUT=layout, LOCAL_RANK="0") == [is_external] * 2


@pytest.mark.parametrize(("counts", "key"), [("4, 1", "`nodes:"), ("4, 2", "`tasks_per_node:")])
def test_lightning_is_refused_counts_with_which_it_would_hang(python, counts, key):
    code = f"{LIGHTNING}LightningEnvironment().validate_settings({counts})"
    assert key in python(code, PACKJOB_LAYOUT="2x2")


def test_a_single_task_is_refused_several_nodes_unless_its_user_joins_it_to_others(python):
    code = f"{LIGHTNING}LightningEnvironment().validate_settings(4, 2)"
    assert "`nodes:" in python(code, PACKJOB_LAYOUT="1x1")
    assert python(code, PACKJOB_LAYOUT="1x1", NODE_RANK="0") == []


def test_a_version_without_the_patched_parts_still_imports(python, tmp_path):
    (tmp_path / "joblib").mkdir()
    (tmp_path / "joblib/_parallel_backends.py").write_text("NAME = 'other'")
    assert python("from joblib._parallel_backends import NAME; print(NAME)") == ["other"]


def test_newer_metadata_comes_before_the_images_packages(python, tmp_path):
    code = "import sys; print(*(p for p in sys.path if p.endswith(('metadata', '-packages'))))"
    metadata = tmp_path / protocol.WORK / protocol.METADATA
    without = python(code)
    metadata.mkdir(parents=True)
    assert python(code) == [str(metadata), *without]


def test_every_module_is_installed_and_has_the_syntax_of_python_36(tmp_path):
    python_startup.install(tmp_path)
    sources = list(Path(startup.__file__).parent.glob("*.py"))
    assert {path.name for path in tmp_path.rglob("*.py")} == {path.name for path in sources}
    for path in sources:
        assert "__future__" not in ast.dump(ast.parse(path.read_text(), feature_version=(3, 6)))
