"""What Kubernetes is sent, and what its answers mean. No cluster is needed."""

import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from packjob.agent.pods.index_mapping import IndexMapping
from packjob.backends.job_status import FailureReason, State
from packjob.backends.job_template import JobTemplate
from packjob.backends.kubernetes import pod_paths
from packjob.backends.kubernetes.backend import Kubernetes
from packjob.backends.kubernetes.client.login import KubeLogin, Namespace
from packjob.backends.kubernetes.render import layout
from packjob.backends.kubernetes.status import states
from packjob.backends.kubernetes.transfer.transport import VolumeTransport
from packjob.errors import InputError
from packjob.spec import plan
from packjob.spec.site import Site

GOLDEN = Path(__file__).parents[1] / "golden"
SITE = """
registry: registry.example.org/alex
kubernetes:
  claim: work
  volumes: {/scratch: claim:datasets, /home: "claim:work/homes", /lab: "nfs:filer:/x", /ssd: node}
"""
GPUS = "gpu_types: {T4: {memory: 15G}, A100: {memory: 80G}, h100: {memory: 94G, feature: H100-NVL}}"
NAMESPACE = Namespace("research", "lab", None)
LOGIN = KubeLogin(NAMESPACE, "work", "~/.packjob", None, ["pull"], 1000, 100, None, None)


@pytest.fixture
def render(make, site):
    def rendered(text, site_text=SITE, parts=1, runtime=None, **flags):
        site(site_text)
        lab, scheduler = Site.load("lab"), Kubernetes(VolumeTransport(LOGIN))
        planned = make(text, site="lab", **flags)
        scheduler.validate(planned, lab, runtime)
        planned = plan.with_gpu_fit(planned, lab, "linux/amd64", [None] * len(planned.units))
        is_sweep = len(planned.units) > 1
        jobs = [
            JobTemplate(
                *("20270101-120000-abcdef", planned, units[0], "docker", "IMAGE", [], 0),
                names=[unit.name for unit in units if is_sweep],
                part=f"part-{n + 1}" * is_sweep,
            )
            for n in range(parts)
            for units in [planned.units[n::parts]]
        ]
        return scheduler.render(jobs, lab)["job.yaml"]

    return rendered


def jobs_in(text):
    return [each["spec"] for each in yaml.safe_load_all(text) if each["kind"] == "Job"]


def pod_in(text):
    (job,) = jobs_in(text)
    return job["template"]["spec"]


def test_every_key_is_in_the_manifests(render):
    text = render((GOLDEN / "kubernetes.yaml").read_text(), SITE + GPUS)
    assert text == (GOLDEN / "job.yaml").read_text()


@pytest.mark.parametrize(
    ("table", "flags", "names"),
    [
        (GPUS, {}, None),
        (GPUS, {"gpu_type": "a100"}, ["A100"]),
        (GPUS, {"gpu_memory": "40G"}, ["A100", "H100-NVL"]),
        ("", {}, None),
        ("", {"gpu_type": "Tesla-T4"}, ["Tesla-T4"]),
    ],
)
def test_a_gpu_is_chosen_by_its_nodes_label(render, table, flags, names):
    affinity = pod_in(render("", SITE + table, gpus="1", **flags)).get("affinity")
    assert (affinity and re.search(r"'values': (\[.*?\])", str(affinity))[1]) == (
        names and str(names)
    )


def test_a_node_is_a_pod_with_the_cpus_of_its_tasks(render):
    (job,) = jobs_in(render("", nodes="3", tasks_per_node="2", cpus="4"))
    assert (job["completions"], job["parallelism"]) == (3, 3)
    assert job["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"] == "8"


def test_mounts_lie_in_the_volumes_that_the_site_names(render):
    pod = pod_in(render("mounts: [/lab/a, /ssd/b:/b, /scratch]"))
    assert [next(iter(list(volume.values())[1:])) for volume in pod["volumes"][1:4]] == [
        {"server": "filer", "path": "/x/a"},
        {"path": "/ssd/b"},
        {"claimName": "datasets"},
    ]
    assert not any("subPath" in each for each in pod["containers"][0]["volumeMounts"][-3:])


@pytest.mark.parametrize(("at_once", "parallelism"), [("2", [1, 1]), ("5", [3, 2]), ("99", [4, 3])])
def test_at_once_is_divided_among_the_jobs(render, at_once, parallelism):
    text = render(
        "command: echo {{x}}\nsweep: {x: [1, 2, 3, 4, 5, 6, 7]}", parts=2, at_once=at_once
    )
    assert [job["parallelism"] for job in jobs_in(text)] == parallelism


@pytest.mark.parametrize(
    ("text", "site_text", "options", "message"),
    [
        ("", "kubernetes: {claim: a}", {}, "names no registry"),
        ("", "registry: a.org/b", {}, "names no volume claim"),
        ("", SITE + "ssh: login", {}, "ssh: Kubernetes is reached by"),
        ("", SITE, {"runtime": "isolate"}, "not with isolate"),
        ("", SITE, {"exclusive": "true"}, "cannot keep other pods off"),
        ("", SITE, {"queue": "my queue"}, '"my queue" cannot be the value of a label'),
        ("", SITE, {"gpus": "1", "gpu_memory": "9G"}, "cannot be asked for a GPU's memory"),
        ("", SITE, {"gpus": "1", "gpu_type": "RTX 4090"}, "cannot be the value of a label"),
        ("", "kubernetes: {namespace: My_Lab}", {}, "lower-case letters"),
        ("", "kubernetes: {user: 0}", {}, "kubernetes.user"),
        ("", "kubernetes: {volumes: {/a: datasets}}", {}, "Write claim:NAME"),
        ("mounts: /scratchy", SITE, {}, "no volume of the site holds /scratchy"),
        ("inputs: osdf:///a/b", SITE, {}, "only HTCondor downloads"),
        ("kubernetes: {priority_class: High}", SITE, {}, "packjob.yaml:1: kubernetes.priority"),
        ("kubernetes: {labels: {packjob/run: a}}", SITE, {}, "packjob/ is reserved"),
        ("kubernetes: {labels: {a: b c}}", SITE, {}, "up to 63 letters"),
        ("kubernetes: {namespace: a}", SITE, {}, "belongs in the site's file"),
        ("sweep: {x: [1, 2]}", SITE, {"parts": 2, "at_once": "1"}, "Allow 2 or more"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(render, text, site_text, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        render(text, site_text, **options)


@given(st.text())
def test_any_name_gives_one_that_kubernetes_accepts(name):
    assert re.fullmatch(r"[a-z]([-a-z0-9]{0,18}[a-z0-9])?", layout.dns_label(name, 20))


def test_roles_whose_names_look_alike_get_a_job_each(render):
    text = render("roles: {a_b: {command: x}, a__b: {command: x}}")
    assert len({each["metadata"]["name"] for each in yaml.safe_load_all(text)}) == 3


@pytest.mark.parametrize("store", ["~/a/b", "/a/b/", "a/b", "../a/b"])
def test_the_store_is_within_the_claim(store):
    assert pod_paths.in_claim(pod_paths.store(store)) == "a/b"


@given(st.builds(IndexMapping))
def test_a_pod_reads_the_arguments_that_it_is_given(mapping):
    assert IndexMapping.parse(mapping.arguments()) == mapping


def objects(job_status, *pod_statuses, suspend=False):
    meta = {"creationTimestamp": "", "labels": {"job-name": "j"}}
    job = {"kind": "Job", "metadata": meta | {"name": "j"}, "status": job_status}
    return states.BatchObjects(
        [job | {"spec": {"completions": 2, "suspend": suspend}}]
        + [
            {"kind": "Pod", "spec": {}, "status": status}
            | {"metadata": meta | {"annotations": {states.INDEX: str(index)}}}
            for index, status in enumerate(pod_statuses)
        ]
    )


def failed(final_status=None, **status):
    containers = [{"name": "job", "state": {"terminated": final_status or {"reason": "Error"}}}]
    return {"phase": "Failed", "containerStatuses": containers, **status}


PREEMPTED = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}


@pytest.mark.parametrize(
    ("pods", "state", "reason"),
    [
        ([failed({"reason": "OOMKilled"})], State.FAILED, FailureReason.MEMORY),
        ([failed(reason="DeadlineExceeded")], State.FAILED, FailureReason.TIME),
        (
            [failed(reason="Evicted", message="The node was low on memory")],
            "failed",
            FailureReason.NODE,
        ),
        ([failed(conditions=[PREEMPTED])], State.FAILED, FailureReason.NODE),
        ([], State.FAILED, FailureReason.NODE),
        ([failed()], State.LOST, None),
    ],
)
def test_without_an_exit_record_the_pod_gives_the_cause(pods, state, reason):
    ended = objects({"failedIndexes": "0"}, *pods)
    assert ended.live_status([("j", 0)]) is None
    seen = ended.final_status([("j", 0)], was_signalled=False)
    assert (seen.state, seen.reason) == (state, reason)


def test_a_group_waits_until_all_its_pods_run_and_a_queue_may_hold_it_back():
    indexes = [("j", 0), ("j", 1)]
    assert (
        objects({}, {"phase": "Running"}, {"phase": "Pending"}).live_status(indexes).state
        == "queued"
    )
    assert (
        objects({}, {"phase": "Running"}, {"phase": "Running"}).live_status(indexes).state
        == "running"
    )
    assert "not admitted" in objects({}, suspend=True).live_status(indexes).detail
