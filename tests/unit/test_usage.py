"""What a job has used, and the advice that follows from it. The GPUs are stand-ins."""

import json
import shutil
import subprocess
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from packjob.agent.process.gpu_monitor import GpuMonitor
from packjob.agent.records import Exit, Usage, summary, with_earlier_repeats

TESTS = Path(__file__).parents[1]
KEPT = max(TESTS.glob("formats/*/project"))
GIB = 1024


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    cuda = (folder := tmp_path_factory.mktemp("driver")) / "libcuda.so.1"
    source = TESTS / "integration/stand_in_gpus.c"
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", cuda], check=True)
    shutil.copy(cuda, folder / "libnvidia-ml.so.1")
    return folder


def variables(driver, gpus, fault=""):
    own = {"STAND_IN_GPUS": str(gpus), "STAND_IN_USE": "908", "STAND_IN_FAULT": fault}
    return {"LD_LIBRARY_PATH": str(driver), **own}


def probed(driver, asked, env):
    """Return the probe's first line, or nothing if it gives up."""
    monitor, readings, seen = GpuMonitor(), [], threading.Event()
    monitor.add = lambda found, _: readings.append(found)
    before = set(threading.enumerate())
    with monitor.sampling(asked, env, driver, seen.set):
        for reader in set(threading.enumerate()) - before:
            while reader.is_alive() and not seen.wait(0.01):
                pass
    return readings[0] if readings else None


@pytest.mark.parametrize(
    ("asked", "visible", "fault", "readings"),
    [
        (2, 2, "", [[80, 12 * GIB, 80 * GIB], [0, 11 * GIB, 80 * GIB]]),
        (1, 1, "mig", [[None, 12 * GIB, 80 * GIB]]),
        (1, 3, "", None),
        (1, 1, "crash", None),
    ],
)
def test_only_the_gpus_that_are_surely_the_jobs_are_read(driver, asked, visible, fault, readings):
    assert probed(driver, asked, variables(driver, visible, fault)) == readings


def test_a_driver_that_hangs_does_not_hold_up_the_job_and_leaves_no_process(driver):
    monitor, before = GpuMonitor(), set(threading.enumerate())
    with monitor.sampling(1, variables(driver, 1, "hang"), driver, lambda: None):
        (reader,) = set(threading.enumerate()) - before
    reader.join(60)  # it ends once it has waited for the probe
    assert (reader.is_alive(), monitor.usage) == (False, Usage())


def test_a_sample_counts_for_the_time_since_the_last_and_two_are_too_few():
    monitor = GpuMonitor()
    monitor.add([[0, 5, 80], [0, 7, 40]], 1)
    monitor.add([[0, 5, 80], [0, None, None]], 1)
    assert monitor.usage == Usage(None, None, None, 7, 40)
    monitor.add([[100, 6, 80], [0, 1, 40]], 8)
    assert monitor.usage == Usage(None, 40, 1, 7, 40)


def test_the_record_of_several_tasks_or_repeats_has_the_figures_of_all():
    first = Exit("a", 1, 0, None, "node", 0, 1, peak_memory_mib=9, **vars(Usage(2, 80, 0, 7, 40)))
    last = replace(first, repeat=1, ended=2, peak_memory_mib=3, **vars(Usage(1, 0, 1, 5, 80)))
    for merged, peak in (
        (summary([first, last], True), 12),
        (with_earlier_repeats(last, first), 9),
    ):
        assert (merged.peak_memory_mib, Usage.of(merged)) == (peak, Usage(2, 40, 0, 7, 40))


@pytest.fixture
def finished(write, packjob):
    """Changes the request and the exit record of a done unit, and gives what a command says."""
    run = (
        shutil.copytree(KEPT, write({}), symlinks=True, dirs_exist_ok=True) / "packjob-runs/latest"
    )

    def told(asked, used, *words):
        record = json.loads((run / "run.json").read_text())
        defaults = {"memory_mib": 16 * GIB, "time_s": 7200, "cpus": 4}
        record["plan"]["units"][0]["resources"] |= defaults | asked
        (run / "run.json").write_text(json.dumps(record))
        ended = json.loads((path := run / "units/lr=0.1/exit.json").read_text())
        fitting = {"peak_memory_mib": 10 * GIB, "started": 1, "ended": 5001, "busy_cpus": 3}
        path.write_text(json.dumps(ended | fitting | used))
        return packjob(*words, "--unit=lr=0.1")

    return told


def gpu(percent, idle=0, peak=10):
    return vars(Usage(3, percent, idle, peak * GIB, 80 * GIB - 400))


@pytest.mark.parametrize(
    ("asked", "used", "told", "wanted"),
    [
        ({}, {}, "Nothing is wrong.", {}),
        ({}, {"peak_memory_mib": 3000, "ended": 1001}, "", {"memory": "4G", "time": "30m"}),
        ({}, {"peak_memory_mib": 15 * GIB, "ended": 7001}, "", {"memory": "19G", "time": "3h"}),
        ({}, {"busy_cpus": 1.0}, "", {"cpus": "1"}),
        ({"gpus": 1}, gpu(0, 1), "Its GPU sat idle.", {}),
        ({"gpus": 1}, gpu(95, peak=78), "Nothing is wrong.", {"gpu_memory": "79G"}),
        ({"gpus": 1}, gpu(None), "Nothing is wrong.", {"gpu_memory": "11G"}),
        ({"gpus": 4}, gpu(24, 3), "3 of its 4 GPUs sat idle.", {"gpus": "1", "gpu_memory": "11G"}),
        (
            {"gpus": 1, "cpus": 3, "gpu_memory_mib": 16 * GIB},
            gpu(20),
            "Its GPU sat idle for 80% of the time.",
            {"cpus": "6"},
        ),
    ],
)
def test_why_advises_only_what_would_fit_better(finished, asked, used, told, wanted):
    (unit,) = finished(asked, used, "why", "--json").json["units"]
    assert (unit["cause"], told in unit["summary"], unit["request"]) == ("done", True, wanted)


def test_why_says_that_a_job_which_ran_out_of_time_had_an_idle_gpu(finished):
    told = finished({"gpus": 1}, gpu(0, 1) | {"cause": "time"}, "why").stdout
    assert "It was stopped at its time limit. Its GPU sat idle." in told


def test_status_has_columns_for_gpus_only_if_a_job_has_some(finished):
    assert "GPU" not in finished({}, {}, "status").stdout
    assert finished({"gpus": 1}, gpu(None), "status").stdout.split()[-6:] == [
        *("-", "10.0", "GiB", "of", "79.6", "GiB")
    ]
