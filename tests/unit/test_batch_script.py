import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from packjob.backends.job_status import State
from packjob.backends.job_template import JobTemplate
from packjob.backends.slurm.render import batch_script, quoting
from packjob.backends.slurm.status import states
from packjob.errors import InputError
from packjob.spec import plan
from packjob.spec.flags import Flags
from packjob.spec.project import Project
from packjob.spec.site import Site

GOLDEN = Path(__file__).parents[1] / "golden"
GPUS = """
gpu_types:
  t4: {memory: 15G, feature: turing}
  a100: {memory: 80G, feature: ampere}
  h100: {memory: 94G, feature: hopper}
"""


@pytest.fixture
def render(write, site):
    def rendered(project_text, site_text="", packages=()):
        site(site_text)
        lab = Site.load("lab")
        project = Project.load(write({"packjob.yaml": project_text, "train.py": ""}))
        planned = plan.with_gpu_fit(
            plan.make(project, lab, Flags.parse({})), lab, "linux/amd64", [None]
        )
        job = JobTemplate(
            "20270101-120000-abcdef",
            planned,
            planned.units[0],
            "isolate",
            "",
            [],
            0,
            packages=frozenset(packages),
        )
        return batch_script.render(job, lab.file)

    return rendered


def directives(text):
    return re.findall(r"(?m)^#SBATCH (.*)", text)


def test_every_key_is_rendered(render):
    site = "gpu_types: {t4: {memory: 15G}, a100: {memory: 80G}}"
    text = render((GOLDEN / "slurm.yaml").read_text(), site, ["openmpi"])
    assert text == (GOLDEN / "job.sbatch").read_text()


@pytest.mark.parametrize(
    ("asked", "lines"),
    [
        ("gpus: 2", ["--gres=gpu:2"]),
        ("gpus: 1, gpu_type: T4", ["--gres=gpu:t4:1"]),
        ("gpus: 1, gpu_memory: 90G", ["--gres=gpu:h100:1"]),
        ("gpus: 1, gpu_memory: 40G", ["--gres=gpu:1", '--constraint="ampere|hopper"']),
    ],
)
def test_a_gpu_is_asked_for_by_its_type_and_a_choice_by_features(render, asked, lines):
    found = directives(render(f"resources: {{{asked}}}", GPUS))
    assert [line for line in found if re.match("--gres|--constraint", line)] == lines


def test_a_projects_options_come_after_the_sites_and_its_skip_overrides_the_sites(render):
    stages = "slurm: {stages: {sbatch: {options: --qos=%s}, srun: {skip: %s}}}"
    text = render(stages % ("project", "false"), stages % ("site", "true"))
    assert directives(text)[-2:] == ["--qos=site", "--qos=project"]
    assert "# Stages: sbatch, repeat, srun, isolate, command\n" in text


def test_a_command_cannot_add_a_line(render):
    assert directives(render('command: [a, "\\n#SBATCH --hold\\n"]')) == directives(render(""))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("slurm: {stages: {isolate: {skip: true}}}", "packjob.yaml:1: slurm.stages.isolate: this"),
        ("slurm: {stages: {repeat: {options: -n 3}}}", "Set the count with `repeat:`"),
        ("slurm: {stages: {srun: {skip: true}}}\nresources: {nodes: 2}", "the job has 2 tasks"),
        ("slurm: {stages: {repeat: {skip: true}}}\nrepeat: 2", "the job has 2 repeats"),
        ("slurm: {stages: {isolat: {}}}", 'Did you mean "isolate"'),
        ("slurm: {partition: gpu}", "Write it as `queue:`"),
        ("resources: {gpus: 1, gpu_memory: 9G}", "under `gpu_types:`"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_built(packjob, write, keys, message):
    folder = write({"packjob.yaml": keys})
    outcome = packjob("submit", "--scheduler", "slurm", "true")
    assert (outcome.code, [path.name for path in folder.iterdir()]) == (2, ["packjob.yaml"])
    assert message in outcome.stderr


def test_a_gpu_of_unknown_memory_is_not_taken_to_have_enough(packjob, site):
    site("scheduler: slurm\ngpu_types: {t4: {capability: 7.5}, a100: {memory: 80G}}")
    outcome = packjob("submit", "--site=lab", "--gpus=1", "--gpu-memory=40G", "true")
    assert (outcome.code, "give the `memory` of t4 under" in outcome.stderr) == (2, True)


@given(st.sampled_from(["", "--comment="]), st.text("ab -=$#'\"\\é\t", max_size=8))
def test_a_word_reads_back_as_it_was(option, text):
    """sbatch's quotes and comments are shlex's, for the two characters that are escaped."""
    assert shlex.split(quoting.word(option + text), comments=True) == [option + text]


def test_a_line_break_is_refused():
    with pytest.raises(InputError, match="cannot hold"):
        quoting.word("a\nb")


@pytest.mark.parametrize(
    ("state", "reason", "expected"),
    [
        ("PENDING", "Priority", State.QUEUED),
        ("PENDING", "JobHeldAdmin", State.HELD),
        ("PENDING", "launch failed requeued held", State.HELD),
        ("COMPLETING", "None", State.RUNNING),
        ("COMPLETED", "None", State.LOST),
        ("OUT_OF_MEMORY", "OutOfMemory", State.FAILED),
        ("CANCELLED", "None", State.CANCELLED),
    ],
)
def test_squeue_gives_the_state_but_never_done(state, reason, expected):
    assert states.from_queue(state, reason).state == expected


@pytest.mark.parametrize(
    ("omitted", "lines"),
    [
        ("[]", ["--mem=8192M", "--gres=gpu:1"]),
        ("[--mem, gres]", ["--mem-per-cpu=2048M", "--gpus-per-node=1"]),
        ("[mem, mem-per-cpu, gres, gpus-per-node]", []),
    ],
)
def test_an_option_that_a_site_refuses_is_replaced_or_left_out(render, omitted, lines):
    asked = "resources: {gpus: 1, cpus: 2, tasks_per_node: 2, memory: 8G}"
    assert re.findall(r"--(?:mem|g)\S*", render(asked, f"slurm: {{omit: {omitted}}}")) == lines


def test_a_sites_options_may_name_the_resources(render):
    options = """["--gpus={{gpus}}", "--comment={{gpu_type}}"]"""
    text = render("resources: {gpus: 2}", f"slurm: {{stages: {{sbatch: {{options: {options}}}}}}}")
    assert ("#SBATCH --gpus=2" in text, "--comment" in text) == (True, False)
