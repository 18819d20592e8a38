"""Whether a job sees a GPU, asked of a small library with the driver's two functions."""

import subprocess

import pytest

from packjob.agent import gpus
from packjob.agent.errors import SetupError
from packjob.agent.process import cuda, job_environment
from packjob.agent.process import driver as libraries

DRIVER = """
char *getenv(const char *);
int atoi(const char *);
int cuInit(unsigned flags) { return atoi(getenv("ERROR")); }
int cuDeviceGetCount(int *count) { *count = atoi(getenv("COUNT")); return 0; }
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    library = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    command = ["gcc", "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-o", library]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    return {"LD_LIBRARY_PATH": str(library.parent), "CUDA_VISIBLE_DEVICES": "MIG-1"}


@pytest.mark.parametrize(
    ("error", "count", "cause"),
    [
        (0, 1, None),
        (0, 0, 'the driver shows no device with CUDA_VISIBLE_DEVICES="MIG-1"'),
        (100, 1, 'the driver shows no device with CUDA_VISIBLE_DEVICES="MIG-1"'),
        (999, 1, "the driver does not start (CUDA error 999)"),
    ],
)
def test_the_drivers_library_decides(driver, error, count, cause):
    assert cuda.why_no_gpu(driver | {"ERROR": str(error), "COUNT": str(count)}) == cause


@pytest.mark.parametrize("own", [{}, {"LD_LIBRARY_PATH": "/opt/env/lib"}])
def test_the_jobs_own_library_path_never_hides_the_driver(driver, monkeypatch, tmp_path, own):
    monkeypatch.setenv("LD_LIBRARY_PATH", folder := driver["LD_LIBRARY_PATH"])
    found = libraries.search_path(own, tmp_path)
    assert found == {"LD_LIBRARY_PATH": ":".join([*own.values(), folder])}


def test_nix_programs_get_only_the_driver_from_the_systems_folder(write, tmp_path):
    system = write(dict.fromkeys(["libcuda.so.1", "libnvidia-ml.so.1", "libc.so.6"], ""))
    assert libraries.linked(("/absent", str(system)), tmp_path / "own") == [str(tmp_path / "own")]
    assert {path.name for path in tmp_path.glob("own/*")} == {"libcuda.so.1", "libnvidia-ml.so.1"}


def test_amd_gpus_are_counted_from_the_kernels_topology(write):
    nodes = {
        f"nodes/{n}/properties": f"cpu_cores_count 0\nsimd_count {n * 440}\n" for n in range(3)
    }

    def run(command):
        there = [word.replace("/sys/class/kfd/kfd/topology", str(write(nodes))) for word in command]
        return gpus.run_here(there)

    assert gpus.count_amd(run) == 2


def test_a_processor_that_is_too_old_is_named(monkeypatch):
    monkeypatch.setitem(job_environment.CPU_FLAG_OF_LEVEL, 3, "no_such_flag")
    job_environment._check_processor(1)
    with pytest.raises(SetupError, match="x86-64-v3 processor"):
        job_environment._check_processor(3)
