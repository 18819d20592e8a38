"""Whether a job sees a GPU, asked of a small library with the driver's two functions."""

import subprocess

import pytest

from packjob.agent.process import cuda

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
