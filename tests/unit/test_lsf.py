import json
import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from packjob.backends.job_status import FailureReason, State
from packjob.backends.job_template import JobTemplate
from packjob.backends.lsf import arrays
from packjob.backends.lsf.render import job_script, quoting
from packjob.backends.lsf.status import states, survey
from packjob.backends.machines import Gpu, Machine
from packjob.errors import InputError
from packjob.spec import plan
from packjob.spec.site import Site

GOLDEN = Path(__file__).parents[1] / "golden"
GPUS = """
gpu_types:
  TeslaT4: {capability: 7.5, feature: turing}
  NVIDIAA100: {capability: 8.0, feature: ampere}
  NVIDIAH100: {capability: 9.0, feature: hopper}
"""
ROLES = """
resources: {memory: 1G}
roles:
  server: {replicas: 2, command: serve, resources: {cpus: 2, gpus: 2}}
  client: {main: true, command: ask}
"""


@pytest.fixture
def job(make, site):
    def made(text, site_text="", runtime="isolate", **more):
        site(site_text)
        planned = plan.with_gpu_fit(make(text, site="lab"), Site.load("lab"), "linux/amd64", [None])
        return JobTemplate(
            "RUN", planned, planned.units[0], runtime, "lab@sha256:ab", [], 0, **more
        )

    return made


@pytest.fixture
def directives(job):
    def rendered(*texts, **more):
        own = job(*texts, **more)
        return re.findall(r"(?m)^#BSUB (.*)", job_script.render(own, Site.load("lab").file))

    return rendered


def test_every_key_is_rendered(job):
    own = job((GOLDEN / "lsf.yaml").read_text(), "lsf: {select: ncpus > 8}")
    assert job_script.render(own, Site().file) == (GOLDEN / "job.bsub").read_text()


def test_a_group_asks_one_host_for_the_sum_and_divides_its_gpus(job, directives):
    assert directives(ROLES)[:5] == [
        *("-n 5", '-R "span[hosts=1]"', '-R "rusage[mem=3072MB/host]"', "-M 3072MB"),
        "-gpu num=4/host:j_exclusive=yes",
    ]
    assert "tasks.sh 3 '0 2 2' " in job_script.render(job(ROLES), Site().file)


@pytest.mark.parametrize(
    ("asked", "lines"),
    [
        ("", ["-gpu num=1/host:j_exclusive=yes"]),
        ("gpu_capability: 9.0", ["-gpu num=1/host:j_exclusive=yes:gmodel=NVIDIAH100"]),
        (
            "gpu_capability: 8.0",
            ['-R "select[ampere || hopper]"', "-gpu num=1/host:j_exclusive=yes"],
        ),
    ],
)
def test_a_gpu_is_asked_for_by_its_model_and_a_choice_by_features(directives, asked, lines):
    found = directives(f"resources: {{gpus: 1, {asked}}}", GPUS)
    assert [line for line in found if re.match("-gpu|.*select", line)] == lines


def test_of_options_that_set_the_same_only_the_last_is_written(directives):
    own = "-G mine -M 9GB -R span[ptile=1] -R order[ut] -gpu j_exclusive=no -r"
    found = directives(
        f"resources: {{gpus: 1}}\nlsf: {{options: '{own}'}}", "lsf: {options: -G all}"
    )
    assert found == [
        *("-n 1", '-R "rusage[mem=4096MB/host]"', "-J project", "-oo lsf/%J.%I", "-G mine"),
        *("-M 9GB", '-R "span[ptile=1]"', '-R "order[ut]"', "-gpu num=1/host:j_exclusive=no", "-r"),
    ]


def test_a_docker_profile_gets_the_image(directives):
    found = directives("", "lsf: {application: boxed}", runtime="docker")
    assert found[-2:] == ["-app boxed", '-env "all, LSB_CONTAINER_IMAGE=lab@sha256:ab"']


def test_a_command_cannot_add_a_line(directives):
    assert directives('command: [a, "\\n#BSUB -H\\n"]') == directives("")


def test_arrays_count_from_one_and_wait_for_each_other_under_at_once(job):
    sweep = job("name: my lab\nat_once: 2", names=list("abcde"), part="part-1")
    assert list(map(str, arrays.split([sweep], arrays.max_size("\tMAX_JOB_ARRAY_SIZE = 3\n")))) == [
        "0 3 submitted/part-1/job.bsub 0 0 my_lab[1-3]%2",
        "3 2 submitted/part-1/job.bsub 3 1 my_lab[1-2]",
    ]


@pytest.mark.parametrize(
    ("keys", "flags", "message"),
    [
        ("lsf: {queue: gpu}", "", "under `resources:`"),
        ("lsf: {select: 'select[a]'}", "", "only what goes inside"),
        ("lsf: {options: '-J a[1-5]'}", "", "remove -J"),
        ("lsf: {options: lab}", "", "is not an option"),
        ("lsf: {options: [-Jd, '\"it''s\"']}", "", "cannot hold"),
        ("resources: {gpus: 1, gpu_capability: 8.0}", "", "under `gpu_types:`"),
        ("", "--runtime=docker", "application: NAME"),
        ("lsf: {application: boxed}", "", "names no registry"),
        ("lsf: {application: boxed}", "--site=lab --nodes=2", "no blaunch"),
        ("lsf: {application: boxed}\nmounts: /a:/b", "--site=lab", "profile alone decides"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_built(
    packjob, write, site, keys, flags, message
):
    site("registry: registry.example.org")
    folder = write({"packjob.yaml": keys})
    outcome = packjob("submit", "--scheduler=lsf", *flags.split(), "true")
    assert (outcome.code, [path.name for path in folder.iterdir()]) == (2, ["packjob.yaml"])
    assert message in outcome.stderr


def test_a_shell_is_refused_with_an_alternative(packjob, site):
    site("scheduler: lsf")
    outcome = packjob("shell", "--site=lab")
    assert (outcome.code, "battach" in outcome.stderr) == (2, True)


@given(st.sampled_from("'\"").flatmap(lambda quote: st.text(f"ab -=$#[\\é\t{quote}", max_size=8)))
def test_a_word_reads_back_as_it_was(text):
    lexer = shlex.shlex(quoting.word(text), posix=True)
    lexer.whitespace_split, lexer.escape = True, ""
    assert list(lexer) == [text]


def test_a_line_break_is_refused():
    with pytest.raises(InputError, match="cannot hold"):
        quoting.word("a\nb")


@pytest.mark.parametrize(
    ("stat", "reason", "state", "failure"),
    [
        ("PEND", "", State.QUEUED, None),
        ("PSUSP", "", State.HELD, None),
        ("UNKWN", "", State.RUNNING, None),
        ("ZOMBI", "", State.FAILED, FailureReason.NODE),
        ("DONE", "", State.LOST, None),
        ("EXIT", "", State.LOST, None),
        ("EXIT", "TERM_RUNLIMIT: job killed", State.FAILED, FailureReason.TIME),
        ("EXIT", "TERM_CPULIMIT: job killed", State.FAILED, None),
        ("EXIT", "TERM_OWNER: job killed", State.CANCELLED, None),
        ("EXIT", "TERM_REQUEUE_ADMIN: job killed", State.QUEUED, None),
    ],
)
def test_bjobs_gives_the_state_but_never_done(stat, reason, state, failure):
    own = {"JOBID": "7[2]", "JOBINDEX": "2", "STAT": stat, "EXIT_REASON": reason}
    records = [own | {"PEND_REASON": "", "SUB_CWD": "/a"}, {"JOBID": "8", "ERROR": "is not found"}]
    (row,) = states.rows(f"A notice.\n{json.dumps({'RECORDS': records})}\n")
    seen = states.from_queue(row)
    assert (row.id, seen.state, seen.reason) == ("7[2]", state, failure)


@pytest.mark.parametrize(
    ("answer", "rows"),
    [
        ("No job found", []),
        ("Job <7> is not found", []),
        ("LSF is down.", None),
        ('{"JOBS', None),
        ('{"RECORDS": [7]}', None),
        ('{"RECORDS": [{"JOBID": 7}]}', None),
    ],
)
def test_an_empty_listing_differs_from_no_answer(answer, rows):
    assert states.rows(answer) == rows


def test_a_survey_skips_hosts_without_slots_and_default_limits():
    slots = "master 0\ngpu-1 -\ndown 4\n"
    sizes = "gpu-1 X86_64 Intel 60.0 32 1.5T 4G Yes (mg)\ndown UNKNOWN UNKNOWN 1.0 - - - Yes ()"
    gpus = "gpu-1 0 TeslaT4 0M 0M 0 0 0 0\n      1 TeslaT4 3M 0M 1 1 0 0"
    usual = "DEFAULT LIMITS:\n RUNLIMIT\n 10.0 min\n"
    assert survey.machines(slots, sizes, gpus, f"{usual}MAXIMUM LIMITS:\n RUNLIMIT\n 60.0 min") == [
        Machine("gpu-1", 32, 3 << 19, None, [Gpu("TeslaT4")] * 2, 3600),
        Machine("down", 4, None, None, [], 3600),
    ]
    assert survey.machines(slots, sizes, gpus, usual)[0].time_s is None


def test_a_sites_selection_and_options_may_name_the_resources(directives):
    site = """lsf: {select: "mem>{{memory_mib}}", options: [-G, "g{{cpus}}"]}"""
    assert {'-R "select[mem>2048]"', "-G g1"} <= {*directives("resources: {memory: 2G}", site)}
