"""Causes that the mini clusters cannot produce, and logs that could mislead."""

import pytest

from packjob.runs import symptoms, waiting
from packjob.schedulers.machines import Gpu, Machine, Survey
from packjob.spec.resources import Resources

TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 3\n    step()\n'


@pytest.mark.parametrize(
    ("last_line", "cause"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", "gpu_memory"),
        ("RuntimeError: CUDA error: no kernel image is available for execution", "gpu"),
        ("RuntimeError: The NVIDIA driver on your system is too old (found version 11040)", "gpu"),
        ("AssertionError: Torch not compiled with CUDA enabled", "gpu"),
        (
            "RuntimeError: DataLoader worker (pid 9) is killed by signal: Bus error.",
            "shared_memory",
        ),
        (
            "RuntimeError: unable to write to file </torch_1>: No space left on device",
            "shared_memory",
        ),
        ("OSError: [Errno 122] Disk quota exceeded", "disk"),
        ("numpy.core._exceptions._ArrayMemoryError: Unable to allocate 74.5 GiB", "memory"),
        ("ValueError: too many values", None),
    ],
)
def test_a_last_line_has_its_cause(tmp_path, last_line, cause):
    found = symptoms.find(f"{TRACEBACK}{last_line}\n", 1, "RUN", tmp_path)
    assert getattr(found, "cause", found) == cause


def test_what_the_job_got_past_is_not_the_cause(tmp_path):
    log = f"warning: No module named 'apex'\n{TRACEBACK}KeyError: 'loss'\nsrun: error: task 0\n"
    assert symptoms.find(log, 1, "RUN", tmp_path) is None
    assert symptoms.ending(log) == [*TRACEBACK.splitlines(), "KeyError: 'loss'"]


def test_a_traceback_that_was_only_printed_hides_no_later_error(tmp_path):
    log = f"{TRACEBACK}ModuleNotFoundError: No module named 'apex'\nloss is NaN\n"
    assert symptoms.find(log, 1, "RUN", tmp_path) is None
    assert symptoms.ending(log)[-1] == "loss is NaN"


def test_a_workers_traceback_beats_torchruns_own():
    own = TRACEBACK.replace("train.py", "/opt/env/bin/torchrun") + "ChildFailedError"
    assert symptoms.ending(f"{TRACEBACK}KeyError: 'loss'\n{own}")[-1] == "KeyError: 'loss'"


MACHINES = [
    Machine("large", 128, 1 << 20, None, []),
    Machine("mixed", 16, 64 << 10, None, [Gpu("A100", 81920, 8.0), Gpu("T4", 15360, 7.5)]),
]


@pytest.mark.parametrize(
    ("asked", "flags"),
    [
        ({"cpus": 100, "memory_mib": 500 << 10}, None),
        ({"gpus": 1, "cpus": 100, "memory_mib": 500 << 10}, "--cpus 16 --memory 64G"),
        ({"gpus": 1, "gpu_memory_mib": 40960}, None),
        ({"gpus": 2, "gpu_memory_mib": 40960}, "--gpu-memory 15G"),
        ({"gpus": 3, "gpu_capability": "9.0"}, "--gpus 2 --gpu-capability 7.5"),
        ({"cpus": 100, "nodes": 2}, "--nodes 1"),
    ],
)
def test_the_nearest_request_is_one_that_a_single_machine_meets(asked, flags):
    found = waiting.obstacle(Resources(**asked), None, Survey(MACHINES), "RUN")
    assert (found and found.advice.split("`")[1]) == (flags and f"packjob retry RUN {flags}")
