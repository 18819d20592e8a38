"""Causes that the mini clusters cannot produce, and logs that could mislead."""

from types import SimpleNamespace

import pytest

from packjob.agent.records import Cause, Exit
from packjob.backends.job_status import FailureReason, JobStatus, State
from packjob.backends.local.backend import Local
from packjob.backends.machines import Gpu, Machine, Survey
from packjob.errors import InputError
from packjob.runs.diagnosis import (
    error_patterns,
    explain,
    limits,
    start_failures,
    tracebacks,
    waiting,
)
from packjob.spec.paths import Mount
from packjob.spec.resources import Resources
from packjob.spec.site import Site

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
        ("OSError: data/x.txt not found.", "input"),
        ("urllib.error.URLError: <urlopen error [Errno 101] Network is unreachable>", "input"),
        ("urllib.error.URLError: <urlopen error [Errno 111] Connection refused>", None),
        ("train.py: error: unrecognized arguments: --site lab", "crash"),
        ("train.py: error: unrecognized arguments: --time-steps 3", None),
        ("OSError: model weights not found.", None),
        ("ValueError: Number of processes must be at least 1", "crash"),
        ("ValueError: too many values", None),
    ],
)
def test_a_last_line_has_its_cause(tmp_path, last_line, cause):
    found = error_patterns.find(f"{TRACEBACK}{last_line}\n", 1, "RUN", tmp_path)
    assert getattr(found, "cause", found) == cause


@pytest.mark.parametrize(
    "message",
    [
        "data/x y.txt not found.",
        "File data/x y.txt does not exist",
        'No such file or directory: "data/x y.txt"',
    ],
)
def test_a_librarys_own_message_names_the_missing_file(tmp_path, message):
    found = error_patterns.find(f"{TRACEBACK}FileNotFoundError: {message}\n", 1, "RUN", tmp_path)
    assert (found.cause, found.summary) == ("input", "The job did not find data/x y.txt.")


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        ("Unable to allocate 72.8 TiB for an array", "Check the array's shape"),
        ("Unable to allocate 74.5 GiB for an array", "--memory 79G"),
        ("Unable to allocate 763. MiB for an array", "--memory 8G"),
        ("can't allocate memory: you tried to allocate 21474836480 bytes.", "--memory 24G"),
    ],
)
def test_the_memory_that_is_advised_holds_the_failed_allocation(message, advice):
    size = error_patterns.failed_allocation_mib(f"{TRACEBACK}MemoryError: {message}\n")
    member = SimpleNamespace(as_argument="RUN", planned=SimpleNamespace(roles=[]))
    unit = SimpleNamespace(run_unit=member, state=State.FAILED, detail=None, memory_mib=4096)
    unit.job_status = JobStatus(State.FAILED)
    found = limits.finding(FailureReason.MEMORY, None, unit, Resources(memory_mib=4096), [], size)
    assert advice in found.advice


def test_what_the_job_got_past_is_not_the_cause(tmp_path):
    log = f"warning: No module named 'apex'\n{TRACEBACK}KeyError: 'loss'\nsrun: error: task 0\n"
    assert error_patterns.find(log, 1, "RUN", tmp_path) is None
    assert tracebacks.ending(log) == [*TRACEBACK.splitlines(), "KeyError: 'loss'"]


def test_a_traceback_that_was_only_printed_hides_no_later_error(tmp_path):
    log = f"{TRACEBACK}ModuleNotFoundError: No module named 'apex'\nloss is NaN\n"
    assert error_patterns.find(log, 1, "RUN", tmp_path) is None
    assert tracebacks.ending(log)[-1] == "loss is NaN"


def test_a_workers_traceback_beats_torchruns_own():
    own = TRACEBACK.replace("train.py", "/opt/env/bin/torchrun") + "ChildFailedError"
    assert tracebacks.ending(f"{TRACEBACK}KeyError: 'loss'\n{own}")[-1] == "KeyError: 'loss'"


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
    found = waiting.unmet_request(Resources(**asked), None, Survey(MACHINES), "RUN")
    assert (found and found.advice.split("`")[1]) == (flags and f"packjob retry RUN {flags}")


MISSING = f"{TRACEBACK}ModuleNotFoundError: No module named 'timm'\n"
DIRECT = "\nThe above exception was the direct cause of the following exception:\n\n"
HANDLING = "\nDuring handling of the above exception, another exception occurred:\n\n"


@pytest.mark.parametrize(
    "log",
    [
        MISSING + "Epoch 0:   0%|          | 0/10 [00:00<?, ?it/s]\n",
        MISSING + "[rank: 1] Child process with PID 9 terminated with code 1.\n",
        MISSING + "\x1b[1;34mwandb\x1b[0m: View run at: here\n",
        MISSING + "I0102 10:00:00.123456 1402 pool.py:12] Shutting down\n",
        MISSING + "2025-01-02 10:00:00,123\tINFO worker.py:1 -- Stopped\n(raylet) gone\n",
        MISSING + f"Exception ignored in: <function __del__>\n{TRACEBACK}AttributeError: x\n",
        MISSING + f"{DIRECT}{TRACEBACK}InstantiationException: Error locating target\nfull_key: m",
        MISSING + f"{HANDLING}{TRACEBACK}ImportError: install the extras\n",
        MISSING.replace("\nMod", "\nray.exceptions.RayTaskError: ray::f()\n  File 'a'\nMod"),
        "".join(f"[rank0]: {line}\n" for line in MISSING.splitlines())
        + "[rank0]:[W102 10:00:00.1 ProcessGroupNCCL.cpp:1] Warning: not destroyed\n",
        "Error in call to target 'a':\nModuleNotFoundError(\"No module named 'timm'\")\n"
        "full_key: model\n\nSet the environment variable HYDRA_FULL_ERROR=1 for a complete trace.",
    ],
    ids=range(11),
)
def test_an_exception_is_found_before_a_frameworks_own_lines(tmp_path, log):
    assert "no module timm" in error_patterns.find(log, 1, "RUN", tmp_path).summary


def test_an_import_error_that_was_handled_is_not_the_cause(tmp_path):
    assert not error_patterns.find(f"{MISSING}{HANDLING}{TRACEBACK}KeyError: 1", 1, "RUN", tmp_path)
    assert not error_patterns.find(f"{MISSING}INFO: going on without it", 137, "RUN", tmp_path)


@pytest.mark.parametrize(
    ("asked", "never"),
    [
        ({}, "--memory"),
        ({"memory_mib": 1, "disk_mib": 9}, "--disk"),
        ({"tasks_per_node": 9}, "--cpus"),
    ],
)
def test_no_size_is_advised_in_which_no_job_can_run(asked, never):
    survey = Survey([Machine("bare", 8, 1, 0, [])])
    found = waiting.unmet_request(Resources(**asked), None, survey, "RUN")
    assert found.cause == "unmet"
    assert never not in found.advice


MOUNTS = [Mount.parse("/lab/sets:/data:ro"), Mount.parse("/lab/tags:/data/tags")]


@pytest.mark.parametrize(
    "line",
    [
        "bwrap: Can't mkdir /newroot/data/tags: Read-only file system",
        "FATAL:   container creation failed: mount /lab/tags->/data/tags error: no such file",
        'invalid mount config for type "bind": bind source path does not exist: /lab/tags',
        'StartError: failed to create containerd task: error mounting "/v/1" at "/data/tags"',
        'MountVolume.SetUp failed for volume "v" : type check failed: /lab/tags is not a directory',
    ],
)
def test_a_runtimes_complaint_names_its_mount(line):
    found = start_failures.failed_mount(f"{line}\npackjob: could not enter the image", MOUNTS)
    assert (found.cause, found.evidence) == ("input", [line])
    assert "/lab/tags:/data/tags" in found.summary
    assert "/lab/sets/tags" in found.advice


@pytest.mark.parametrize("line", ["reading /data", "bwrap: execvp /database: No such file"])
def test_other_lines_name_no_mount(line):
    assert start_failures.failed_mount(line, MOUNTS) is None


def test_a_target_that_a_read_only_mount_lacks_is_refused_here(make, tmp_path):
    (outer := tmp_path / "sets").mkdir()
    plan = make(f"mounts: ['{outer}:/data:ro', '{tmp_path}:/data/a/b']")
    with pytest.raises(InputError, match=f"Make {outer}/a/b"):
        Local(None).validate(plan, Site(), None)
    (outer / "a/b").mkdir(parents=True)
    assert Local(None).validate(plan, Site(), None)


@pytest.fixture
def why(make, monkeypatch, tmp_path):
    def explained(detail, code=None, cause=None, trouble=None, log=""):
        plan = make("mounts: [/lab/sets:/data]")
        monkeypatch.setattr(explain, "log_tail", lambda *_: log)
        run = SimpleNamespace(record=SimpleNamespace(plan=plan), project=tmp_path)
        record = None if code is None else Exit("u", 1, code, detail, "n", 0, 1, cause=cause)
        unit = SimpleNamespace(
            state=State.FAILED, detail=detail, exit_code=code, exit_record=record
        )
        unit.run_unit = SimpleNamespace(as_argument="RUN")
        unit.job_status = JobStatus(State.FAILED, detail, trouble)
        return explain.explain(run, unit)

    return explained


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        ("the job asked for 2 GPUs and can see none: Found no NVIDIA driver. Ask the admin", "gpu"),
        ("the job asked for 1 GPU(s) and can see none: no device. Ask the admin", "gpu"),
        ("the input data is damaged: it is cut short. Ask the admin", "input"),
        ("the input data would replace data/a. Ask the admin", "input"),
    ],
)
def test_the_agents_problem_is_given_with_its_own_remedy(why, problem, cause):
    found = why(problem, 125, log=f"packjob: {problem}\n")
    assert (found.cause, found.advice) == (cause, None)
    assert found.summary.endswith("Ask the admin.")


def test_a_job_that_was_told_to_stop_has_not_crashed(why):
    found = why("it was stopped by a signal before it finished", 0, Cause.SIGNAL, log=MISSING)
    assert found.cause == "stopped"
    assert "packjob retry RUN" in found.advice


def test_a_mount_beats_the_schedulers_blame_of_the_image(why):
    assert (
        why('StartError: error mounting "/x" at "/data"', trouble=FailureReason.IMAGE).cause
        == "input"
    )
