"""Reading what a site allows, from answers as its programs' manuals and sources give them."""

import re
from dataclasses import replace

import pytest

from packjob.agent import restarts
from packjob.agent.records import Cause, Exit
from packjob.agent.task import Task
from packjob.backends.cluster_info import Queue
from packjob.backends.htcondor import time_policy
from packjob.backends.slurm import trials
from packjob.backends.slurm.status import survey
from packjob.errors import PackjobError
from packjob.transport import quota
from packjob.transport.local import LocalTransport

QUEUES = [Queue("admin", False, None), Queue("batch", False, None)]


@pytest.mark.parametrize(
    ("accepts", "settings"),
    [
        (lambda words: True, {}),
        (lambda words: "partition=batch" in words, {"queue": "batch"}),
        (lambda words: False, {"queue": "admin"}),
        (lambda words: "--time" in words, {"time.default": "1h"}),
        (lambda words: "--mem=" not in words, {"slurm.omit": ["mem"]}),
        (lambda words: "--mem" not in words, {"slurm.omit": ["mem", "mem-per-cpu"]}),
    ],
)
def test_only_what_sbatch_demands_is_set(accepts, settings):
    found = trials.settings(QUEUES, lambda options: accepts(" ".join(options)))
    assert {each.key: each.value for each in found} == settings


def test_a_node_with_no_stated_disk_has_an_unknown_one():
    assert survey.machines("n1|main*|8|1024|0|30:00|(null)", None)[0].disk_mib is None


@pytest.mark.parametrize(
    ("expression", "default"),
    [
        ("JobStatus == 2 && time() - JobCurrentStartDate > 72 * 3600", ["258300s"]),
        ("(JobStatus == 2) && ((time() - JobCurrentStartExecutingDate) > (20*60))", ["900s"]),
        ("RemoteWallClockTime > MaxRuntime || NumJobStarts > 10", []),
    ],
)
def test_a_pools_time_limit_becomes_the_default_time(expression, default):
    assert [each.value for each in time_policy.settings([expression, ""])] == default


def test_the_last_start_that_a_site_allows_ends_the_job_with_its_checkpoint(tmp_path):
    task = Task("a", 10, [], {}, [], None, [], 1, 60, 1, checkpoint=["ckpt"])
    record = replace(Exit("a", 10, 0, None, "node", 0, 1), cause=Cause.TIME)
    assert restarts.decide(task, record, tmp_path, True).goes_on
    last = restarts.decide(replace(task, is_last_start=True), record, tmp_path, True)
    assert (last.goes_on, last.succeeded, "packjob retry" in last.problem) == (False, False, True)


DISK = "=df\n Used Avail\n 1000 9000000\n"


@pytest.mark.parametrize(
    ("output", "limits"),
    [
        ("=quota\n", []),
        (
            "=quota\nDisk quotas for user alex (uid 1000):\n Filesystem blocks quota limit grace "
            "files quota limit grace\nnfs:/home 950* 900 1200 6days 31 0 0\n",
            [(950, 900, False), (950, 1200, True)],
        ),
        ("=quota\n/lustre/a/long/path\n   700  0  1000  -  12  0  500  -\n", [(700, 1000, True)]),
        (
            "=quota\n=afs\nVolume Name Quota Used %Used Partition\nuser.alex 2000 1900 95%<< 40%\n",
            [(1900, 2000, True)],
        ),
    ],
    ids=["none", "quota", "lustre", "afs"],
)
def test_each_kind_of_quota_is_read(output, limits):
    *quotas, disk = quota.parse(DISK + output)
    assert [(room.used >> 10, room.limit >> 10, room.is_hard) for room in quotas] == limits
    assert (disk.kind, disk.free >> 10) == ("disk", 9000000)


@pytest.mark.parametrize(
    ("used_mib", "told"),
    [(10, ""), (93, "Warning: the quota .* nearly full"), (99, "has 1 MiB left. Run `packjob gc")],
)
def test_a_full_quota_is_reported_before_the_upload(
    commands, cache, tmp_path, reported, used_mib, told
):
    commands(quota=f"echo /dev/home {used_mib << 10} 0 {100 << 10} 1 0 0")
    store, blob = LocalTransport(str(tmp_path / "store")).store, cache.add([bytes(2 << 20)])
    try:
        store.upload_missing([blob], cache, tmp_path)
    except PackjobError as error:
        said = str(error)
    else:
        said = reported.readouterr().err.partition("Sending")[0]
    assert re.search(told, said) if told else not said
    assert (tmp_path / "store/blobs").exists() == (used_mib < 99)
