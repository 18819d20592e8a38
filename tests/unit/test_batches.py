"""A sweep is submitted as few clusters or arrays."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from packjob.agent.roles import placeholders
from packjob.backends.htcondor.render import submit_file
from packjob.backends.job_template import JobTemplate
from packjob.backends.slurm import arrays
from packjob.backends.slurm.render import batch_script
from packjob.spec import plan
from packjob.spec.flags import Flags
from packjob.spec.project import Project
from packjob.spec.site import Site

GOLDEN = Path(__file__).parents[1] / "golden"
ROLES = """
roles:
  server: {replicas: 2, command: 'serve.py {{port}}'}
  client: {main: true, command: 'train.py {{lr}}', resources: {gpus: %s}}
"""


@pytest.fixture
def jobs(write):
    def made(text, *sizes):
        """Return one job template of each size, each made from the plan's next unit."""
        project = Project.load(write({"packjob.yaml": f"name: lab\n{text}"}))
        planned = plan.make(project, Site(), Flags.parse({}))
        common = ("docker", "registry.example.org/lab@sha256:ab", ["task.json"], 4096)
        return [
            JobTemplate("RUN", planned, unit, *common, names=names, part=f"part-{number}")
            for number, (unit, size) in enumerate(zip(planned.units, sizes, strict=False), 1)
            for names in [[f"{unit.name},seed={seed}" for seed in range(size)]]
        ]

    return made


def test_a_sweep_of_groups_is_one_cluster_or_a_job_for_each(jobs):
    (job,) = jobs(ROLES % 1 + "sweep: {lr: [0.1]}", 2)
    assert submit_file.files([job], Site())[submit_file.NAME] == (GOLDEN / "groups.sub").read_text()
    assert batch_script.render(job, Site().file) == (GOLDEN / "groups.sbatch").read_text()


@pytest.mark.parametrize(
    ("keys", "count", "lines"),
    [
        ("", 500, []),
        ("", 501, ["max_idle = 500"]),
        ("at_once: 2", 3, ["max_materialize = 2"]),
        ("at_once: 3", 3, []),
        ("htcondor: {submit: {max_idle: 9}}", 501, ["max_idle = 9"]),
    ],
)
def test_the_schedd_makes_only_as_many_jobs_as_can_run_soon(jobs, keys, count, lines):
    text = submit_file.files(jobs(f"command: x\n{keys}", count), Site())[submit_file.NAME]
    assert [line for line in text.splitlines() if line.startswith("max_")] == lines


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("command: x {{lr}}", [(0, 0, "0-2"), (3, 0, "0-1"), (5, 0, "0-0")]),
        ("command: x {{lr}}\nat_once: 2", [(0, 0, "0-2%2"), (3, 1, "0-1"), (5, 2, "0-0")]),
        (ROLES % 0, [(0, 0, "0-2"), (3, 0, "0-1"), (5, 0, "0-0")]),
        (ROLES % 1 + "at_once: 2", [(n, max(n - 1, 0), "") for n in range(6)]),
    ],
)
def test_arrays_are_as_large_as_allowed_and_wait_only_for_a_limit(jobs, keys, expected):
    found = arrays.split(jobs(f"sweep: {{lr: [1, 2]}}\n{keys}", 5, 1), limit=3)
    assert [(each.position, each.after, each.indexes) for each in found] == expected
    assert [arrays.Array.parse(str(each)) for each in found] == found


@pytest.mark.parametrize(
    ("config", "limit"),
    [
        ("MaxArraySize            = 4001\n", 4001),
        ("MaxArraySize = 100001\nSchedulerParameters = defer,max_array_tasks=500\n", 500),
        ("", 1001),
    ],
)
def test_the_sites_lower_limit_counts(config, limit):
    assert arrays.max_size(config) == limit


@given(st.lists(st.sampled_from(["{", "}", "{{", "}}", "port", "{{port}}", "{{{{}}"])).map("".join))
def test_a_users_text_is_never_taken_for_a_runtime_placeholder(text):
    assert (
        placeholders.filled(placeholders.escaped(text) + " {{port}}", {"port": "7"}) == f"{text} 7"
    )
