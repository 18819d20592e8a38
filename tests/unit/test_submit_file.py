import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from packjob.backends.htcondor.render import quoting, submit_file
from packjob.backends.htcondor.status import events
from packjob.backends.job_status import FailureReason, State
from packjob.backends.job_template import JobTemplate
from packjob.errors import InputError
from packjob.runtimes.node_image import NodeImage
from packjob.spec import plan
from packjob.spec.flags import Flags
from packjob.spec.project import Project
from packjob.spec.site import Site
from packjob.store.cache import Blob

GOLDEN = Path(__file__).parents[1] / "golden"


@pytest.fixture
def render(write, site):
    def rendered(project_text, site_text=""):
        site(site_text)
        lab = Site.load("lab")
        project = Project.load(write({"packjob.yaml": project_text, "train.py": ""}))
        planned = plan.make(project, lab, Flags.parse({}))
        image = "registry.example.org/alex/finetune@sha256:" + "ab" * 32
        files = ["task.json", "agent.pyz", "code.tar.gz"]
        job = JobTemplate(
            "20270101-120000-abcdef", planned, planned.units[0], "docker", image, files, 4096
        )
        return submit_file.files([job], lab)[submit_file.NAME]

    return rendered


def test_every_key_is_rendered(render):
    text = render((GOLDEN / "packjob.yaml").read_text(), (GOLDEN / "site.yaml").read_text())
    assert text == (GOLDEN / "job.sub").read_text()


def test_an_older_site_gets_the_gpu_tests_as_requirements(render):
    asked = "resources: {gpus: 1, gpu_memory: 10G, gpu_capability: 6.2}"
    text = render(asked, "htcondor: {gpu_attributes: legacy}")
    assert "TARGET.CUDACapability >= 6.2 && TARGET.CUDAGlobalMemoryMb >= 10240" in text
    assert "require_gpus" not in text


def test_an_attribute_of_what_was_not_asked_for_is_left_out(render):
    assert "GPUMem" not in render("", 'htcondor: {attributes: {GPUMem: "{{gpu_memory_mib}}"}}')


@pytest.mark.parametrize("expression", ["gpu_memory", "cpus.__class__.__mro__", "1 // 0", "1 +"])
def test_a_wrong_expression_is_refused_with_its_place(render, expression):
    with pytest.raises(InputError, match=r"lab\.yaml:1: htcondor\.attributes\.X"):
        render("", f'htcondor: {{attributes: {{X: "{{{{{expression}}}}}"}}}}')


def test_a_raw_line_replaces_packjobs_own_unless_the_job_depends_on_it(render):
    text = render("htcondor: {submit: {Request_Memory: 2 * MemoryUsage}}")
    assert re.findall(r"(?im)^request_memory.*", text) == ["Request_Memory = 2 * MemoryUsage"]
    with pytest.raises(InputError, match='"log"'):
        render("htcondor: {submit: {Log: mine}}")


def test_a_command_cannot_add_a_line(render):
    text = render('command: [a, "\\nqueue 99\\n", "\\\\"]')
    assert re.findall(r"(?m)^queue.*", text) == ["queue"]
    assert not re.search(r"\\\n", text)


def read_words(value):
    """As the manual has it: macros first, then double quotes, then single quotes."""
    text = re.sub(r"\$\$\(DOLLARDOLLAR\)|\$\(DOLLAR\)|(\$)", expand, value)[1:-1].replace('""', '"')
    return [
        re.sub(r"'((?:[^']|'')*)'", lambda group: group[1].replace("''", "'"), word)
        for word in re.findall(r"(?:'(?:[^']|'')*'|[^\s'])+", text)
    ]


def expand(macro):
    assert not macro[1], "a bare $ could start a macro"
    return "$" * macro[0].count("DOLLAR")


@given(st.lists(st.text("ab $()'\"\\#é\t", max_size=8), max_size=4))
def test_words_read_back_as_they_were(words):
    assert read_words(quoting.words(*words)) == words


def event(code, details=""):
    return f"{code} (012.000.000) 2027-01-01 12:00:00 Something.\n{details}...\n"


def history_of(log):
    """The log comes in pieces that end anywhere."""
    history = events.EventLog()
    for start in range(0, len(log), 7):
        history.add(log[start : start + 7].encode())
    assert history.cluster == "12"
    return history.jobs[0]


def test_a_number_that_no_pool_writes_is_passed_over():
    usage = f"\t{'9' * 5000}  -  MemoryUsage of job (MB)\n"
    seen = history_of(event("001") + event("006", usage) + event("005").replace("012", "9" * 5000))
    assert (seen.state, seen.peak_memory_mib) == (State.RUNNING, None)


@pytest.mark.parametrize(
    ("codes", "state"),
    [
        ("000", State.QUEUED),
        ("000 040 001 006", State.RUNNING),
        ("000 001 004", State.QUEUED),
        ("000 012", State.HELD),
        ("000 012 013", State.QUEUED),
        ("000 001 009", State.CANCELLED),
        ("000 001 005", State.LOST),
    ],
)
def test_the_last_event_that_matters_gives_the_state(codes, state):
    assert history_of("".join(map(event, codes.split()))).state == state


def test_a_hold_that_was_never_logged_is_read_from_the_removal():
    removal = event("009", "\tpackjob: held: Too slow (by user admin) (by user alex)\n")
    assert history_of(event("001") + event("004") + removal).hold == (
        "Too slow (by user admin)",
        None,
    )
    logged = event("012", "\tOut of memory\n\tCode 34 Subcode 102\n")
    assert history_of(logged + removal).hold == ("Out of memory", FailureReason.MEMORY)


def test_a_half_written_event_does_not_count_yet():
    log = event("000") + event("012", "\tOut of memory\n\tCode 34 Subcode 102\n")
    assert history_of(log).detail == "Out of memory"
    assert history_of(log[:-3]).state == State.QUEUED


@given(st.data())
def test_an_event_that_was_cut_anywhere_hides_no_later_one(data):
    held = event("012", "\tOut of memory\n\tCode 34 Subcode 102\n")
    cut = held[: data.draw(st.integers(0, len(held) - 2))]
    assert history_of(event("000") + cut).state == State.QUEUED
    assert history_of(event("000") + cut + event("001")).state == State.RUNNING


def test_a_url_among_the_inputs_is_left_to_htcondor(render):
    assert "code.tar.gz, osdf:///lab/$(DOLLAR)a.tar\n" in render("inputs: osdf:///lab/$a.tar")


@pytest.mark.parametrize(
    ("reason", "failure"),
    [
        ("Job removed by SYSTEM_PERIODIC_REMOVE due to wall time exceeded allowed max.", "time"),
        ("The system macro SYSTEM_PERIODIC_REMOVE expression 'MemoryUsage > 9' is TRUE", "memory"),
        ("The system macro SYSTEM_PERIODIC_REMOVE expression 'NumJobStarts > 9' is TRUE", "policy"),
        ("via condor_rm (by user alex)", None),
        ("The job attribute PeriodicRemove expression 'member(ProcId,{ 1 })' is TRUE", None),
    ],
)
def test_a_removal_by_the_pool_is_a_failure_with_its_cause(reason, failure):
    found = history_of(event("001") + event("009", f"\t{reason}\n"))
    assert found.state == (State.FAILED if failure else State.CANCELLED)
    assert (found.hold and found.hold[1]) == failure
    assert reason in found.detail


@pytest.mark.parametrize(
    ("reason", "codes", "failure"),
    [
        ("Policy", "21 Subcode 102", "memory"),
        ("Policy", "21 Subcode 103", "time"),
        ("Policy", "21 Subcode 104", "disk"),
        ("Job exceeded its maximum run time", "26 Subcode 0", "time"),
        ("Too many restarts", "26 Subcode 0", "policy"),
    ],
)
def test_a_policys_hold_has_its_cause_also_once_the_pool_removes_it(reason, codes, failure):
    held = event("012", f"\t{reason}\n\tCode {codes}\n")
    assert history_of(held).hold[1] == failure
    assert history_of(held + event("009", "\tHeld for too long\n")).hold[1] == failure


def test_a_jobs_own_disk_gets_room_for_the_image_and_its_processor_is_asked_for(make):
    planned = make("resources: {disk: 1G}")
    layer = Blob("0" * 64, 100 << 20)
    image = NodeImage({}, layers=[layer], sizes_mib={layer: 300})
    job = JobTemplate("RUN", planned, planned.units[0], "isolate", "", [], 1024, image, cpu_level=3)
    text = submit_file.files([job], Site())[submit_file.NAME]
    assert re.search(r"request_disk += 1424MB", text)
    assert "TARGET.has_avx2 =?= true" in text
