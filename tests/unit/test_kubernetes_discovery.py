"""`gpus` and `site add` against a kubectl that prints prepared answers, and refuses the rest."""

import io
import json
import os
import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packjob.backends.kubernetes import inventory
from packjob.backends.kubernetes.client import kubectl, listing, quantities
from packjob.spec.site import Site, path_of

GPU = "nvidia.com/gpu"
A100 = {
    f"{GPU}.product": "NVIDIA-A100",
    f"{GPU}.memory": "81920",
    "zone": "a",
    f"{GPU}.compute.major": "8",
    f"{GPU}.compute.minor": "0",
    "nvidia.com/cuda.driver-version.major": "580",
}
T4 = {f"{GPU}.product": "Tesla-T4-SHARED", f"{GPU}.replicas": "4"}
CONFIG = {"current-context": "lab", "contexts": [{"name": "lab", "context": {"namespace": "ml"}}]}
ALL_NODES = "/api/v1/nodes"
ALL_PODS, OWN_PODS = "--raw=/api/v1/pods", "--raw=/api/v1/namespaces/ml/pods"


def node(name, labels=A100, gpus=2, resource=GPU, ready="True", pods=110, **spec):
    sizes = {"cpu": "7900m", "memory": "64Gi", "pods": str(pods), resource: str(gpus)}
    status = {"allocatable": sizes, "conditions": [{"type": "Ready", "status": ready}]}
    return {"metadata": {"name": name, "labels": labels}, "spec": spec, "status": status}


def container(cpu, gpus=0, **more):
    return {"name": cpu, "resources": {"requests": {"cpu": cpu, GPU: str(gpus)}}, **more}


def pod(namespace, host, cpu="1", gpus=0, **spec):
    spec = {"nodeName": host, "containers": [container(cpu, gpus)], **spec}
    return {"metadata": {"namespace": namespace}, "spec": spec}


def claim(name, mode="ReadWriteMany", **metadata):
    spec = {"accessModes": [mode]}
    return {"metadata": {"name": name, **metadata}, "spec": spec, "status": {"phase": "Bound"}}


def named(*names, **more):
    return [{"metadata": {"name": name}, **more} for name in names]


def forbidden(resource):
    return PermissionError(f'Error from server (Forbidden): cannot list resource "{resource}"')


def rights(*refused):
    """The answers to the reviews of those that the user may not create."""
    asked = ({"resourceAttributes": {"verb": "create", "resource": kind}} for kind in refused)
    return [{"spec": each, "status": {"allowed": False}} for each in asked]


TEAM = {"key": "team", "value": "vision", "effect": "NoSchedule"}
NODES = [
    node("a1", taints=[{"key": GPU, "value": "present", "effect": "NoSchedule"}]),
    node("a2", A100 | {"nvidia.com/cuda.driver-version.major": "550"}, taints=[TEAM]),
    node("a3", unschedulable=True, taints=[TEAM | {"key": "node.kubernetes.io/unschedulable"}]),
    node("a4", ready="Unknown"),
    node("a5", pods=1),
    node(
        "m1",
        {f"{GPU}.product": "H100", "nvidia.com/mig-1g.10gb.memory": "9728"},
        7,
        "nvidia.com/mig-1g.10gb",
    ),
    node("t1", T4, gpus=8),
]
PODS = [
    pod("ml", "a1", "2500m", gpus=1),
    pod("web", "t1", gpus=1),
    *[pod("ml", "t1", "100m", gpus=1)] * 6,
    *(pod("system", each["metadata"]["name"], "100m") for each in NODES),
]
QUOTA = named(
    "share",
    spec={"hard": {f"requests.{GPU}": "8", "secrets": "9"}},
    status={"used": {f"requests.{GPU}": "7"}},
)
USUAL = {
    "config view --minify": "https://cluster.example.org",
    "config view": CONFIG,
    ALL_NODES: NODES,
    ALL_PODS: PODS,
    OWN_PODS: [each for each in PODS if each["metadata"]["namespace"] == "ml"],
    "get resourcequotas": QUOTA,
    " version ": {"serverVersion": {"gitVersion": "v1.30.2-eks-1552ad0"}},
    " create ": rights(),
    "get persistentvolumeclaims": [claim("work")],
}


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """Takes answers by a part of the command line, and gives the file that lists the calls."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.defpath}")
    monkeypatch.setattr(kubectl, "_program", lambda: "kubectl")

    def install(changes=None):
        cases = ""
        for number, (words, answer) in enumerate((USUAL | (changes or {})).items()):
            printed = {"items": answer} if isinstance(answer, list) else answer
            (folder / str(number)).write_text(
                json.dumps(printed) if type(printed) is dict else str(printed)
            )
            end = ">&2; exit 1" * isinstance(answer, Exception)
            cases += f"*{shlex.quote(words)}*) cat {folder}/{number} {end};;\n"
        script = f'#!/bin/sh\necho "$*" >>{folder}/calls\ncase "$*" in\n{cases}*) exit 1;;\nesac\n'
        (folder / "kubectl").write_text(script)
        (folder / "kubectl").chmod(0o755)
        return folder / "calls"

    install()
    return install


@pytest.fixture
def gpus(answers, packjob):
    return lambda *flags: packjob("gpus", "--scheduler=kubernetes", *flags)


@pytest.fixture
def add(answers, packjob):
    return lambda *flags: packjob("site", "add", "lab", "--scheduler=kubernetes", *flags)


def hosts(shown, *keys):
    return {host["host"]: tuple(host[key] for key in keys) for host in shown.json["hosts"]}


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [
        ("2", 2000),
        ("250m", 250),
        ("1.5Ki", 1536000),
        ("12e3", 12 * 10**6),
        ("1E", 10**21),
        ("9n", 1),
    ],
)
def test_a_quantity_is_read_in_each_of_its_notations(text, thousandths):
    assert quantities.parse(text) == thousandths


SIDECAR = container("500m", restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "millicpus"),
    [
        ({"initContainers": [container("3"), container("2")]}, 3000),
        ({"initContainers": [container("3"), SIDECAR]}, 3000),
        ({"initContainers": [SIDECAR, container("3")]}, 3500),
        ({"initContainers": [SIDECAR, container("100m")], "overhead": {"cpu": "250m"}}, 1750),
        ({"resources": {"requests": {"cpu": "4"}}}, 4000),
    ],
)
def test_a_pod_holds_what_the_scheduler_counts(spec, millicpus):
    assert inventory.requests(pod("ml", "a1", **spec))["cpu"] == millicpus


@settings(max_examples=50)
@given(st.lists(st.dictionaries(st.text(), st.text())), st.integers(11, 40), st.booleans())
def test_a_list_is_read_wherever_its_pieces_end(items, piece, is_cut):
    text, read = json.dumps({"items": items}), []

    def reading():
        is_whole = yield from listing.items(io.StringIO(text[:-2] if is_cut else text))
        read.append(is_whole)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listing, "_CHUNK_SIZE", piece)
        assert (list(reading()), read) == (items, [not is_cut])


def test_a_node_is_open_unless_something_keeps_the_job_off(gpus, site):
    assert hosts(gpus("--json", "--gpus=1"), "status", "group", "fits") == {
        "a1": ("Ready", "free", "now"),
        "a2": ("Ready, tainted team=vision:NoSchedule", "unavailable", "later"),
        "a3": ("Ready, cordoned", "unavailable", "later"),
        "a4": ("NotReady", "unavailable", "later"),
        "a5": ("Ready, full", "unavailable", "later"),
        "t1": ("Ready", "shared", "now"),
    }
    for toleration, status in (("team", "Ready"), ("team=speech", "Ready, tainted")):
        site(f"kubernetes: {{tolerations: [{toleration}]}}")
        assert (
            hosts(gpus("--json", "--site=lab"), "status")["a2"][0].partition(" team")[0] == status
        )


def test_what_is_held_is_shown_by_node_and_by_namespace(gpus):
    shown = gpus("--json")
    figures = hosts(shown, "gpus", "gpus_exclusive", "gpus_shared", "cpus", "cpus_used")
    assert (figures["a1"], figures["t1"]) == ((2, 1, 0, 7, 3), (2, 0, 1, 7, 2))
    assert [tuple(user.values())[:4] for user in shown.json["users"]] == [
        ("ml", 1, 2, 4),
        ("web", 0, 1, 1),
        ("system", 0, 0, 1),
    ]
    assert [quota["used"] for quota in shown.json["quotas"]] == ["7"]


def test_hosts_are_chosen_by_label_and_gpus_by_the_sites_resource(gpus, site):
    assert list(hosts(gpus("--json", f"--hosts={GPU}.replicas,a1"))) == ["a1", "t1"]
    assert len(hosts(gpus("--json", "--hosts=zone=a"))) == 5
    assert "nvidia.com/mig-1g.10gb on 1 node" in gpus().stderr
    site("kubernetes: {gpu_resource: nvidia.com/mig-1g.10gb}")
    slices = [{"model": "H100", "memory_mib": 9728, "count": 7}]
    assert hosts(gpus("--json", "--site=lab"), "models") == {"m1": (slices,)}


def test_without_others_pods_nothing_is_called_free(gpus, answers):
    answers({ALL_PODS: forbidden("pods")})
    shown = gpus("--json", "--gpus=1")
    assert hosts(shown, "group", "gpus_exclusive", "cpus_used")["a1"] == ("unknown", None, None)
    job = shown.json["job"]
    assert (job["hosts_now"], job["hosts_maybe"]) == ([], ["a1", "a5", "t1"])
    assert hosts(gpus("--json", "--gpus=2"), "fits")["a1"] == ("later",)
    printed = gpus()
    assert "may not list other namespaces' pods" in printed.stderr
    assert ("?/7" in printed.stdout, "free" in printed.stdout) == (True, False)


def test_without_nodes_the_namespace_and_its_quota_are_shown(gpus, answers):
    answers({ALL_PODS: forbidden("pods"), ALL_NODES: forbidden("nodes")})
    shown = gpus("--json", "--gpus=1").json
    assert (shown["hosts"], shown["cpus"], shown["job"]) == ([], None, None)
    assert [(user["user"], user["cpus"]) for user in shown["users"]] == [("ml", 4)]
    assert re.search(rf"share +requests.{GPU} +7/8", gpus().stdout)
    assert "may not list the cluster's nodes" in gpus("--hosts=a1").stderr


def test_a_proxys_path_is_kept_and_a_list_that_breaks_off_is_not_used(gpus, answers):
    broken = json.dumps({"items": PODS})[:-40]
    answers({"config view --minify": "https://proxy/c/7/", "--raw=/c/7/api/v1/pods": broken})
    shown = gpus()
    assert (shown.code, shown.stdout, "breaks off" in shown.stderr) == (1, "", True)


def test_a_site_is_added_with_the_facts_that_hold_for_every_node(add, answers, packjob):
    calls = answers()
    found = add("--json", "--registry=example.org/me").json
    assert (found["version"], found["machines"], found["login"]) == ("1.30.2-eks-1552ad0", 7, None)
    assert found["kubernetes"] == {"context": "lab", "namespace": "ml", "claim": "work"}
    assert found["warnings"] == []
    keys = Site.load("lab").file
    assert keys.kubernetes.model_fields_set == {"context", "namespace", "claim"}
    facts = {name: (t.capability, t.memory, t.driver) for name, t in keys.gpu_types.items()}
    assert facts == {"NVIDIA-A100": ("8.0", 81920, "550"), "Tesla-T4-SHARED": (None,) * 3}
    assert calls.read_text().count(" create ") == 1  # the reviews
    assert re.search("kubernetes +lab/ml", packjob("site", "list").stdout)


def test_a_suggestion_loads_once_it_is_uncommented(add, answers):
    answers(
        {
            "get persistentvolumeclaims": [claim("work"), claim("data", "ReadOnlyMany")],
            "get localqueues": named("team"),
            "get priorityclasses": named("high", value=9) + named("system-x", "low", value=1),
            "get secrets": "secret/login\n",
        }
    )
    assert "Set it as `registry:`" in add().stderr
    path = path_of("lab")
    path.write_text(re.sub(r"(?m)^( *)# (?=[a-z_]+: )", r"\1", path.read_text()))
    own = (keys := Site.load("lab").file).kubernetes
    assert (keys.queue, own.priority_class, own.pull_secrets) == ("team", "low", ["login"])
    assert (own.tolerations, list(own.volumes)) == (["team=vision:NoSchedule"], ["/data"])
    assert keys.registry


def test_a_clusters_own_way_of_naming_gpus_is_recorded(add, answers):
    labels = {"cloud.google.com/gke-accelerator": "nvidia-l4", "kubernetes.io/arch": "arm64"}
    answers({ALL_NODES: [node("g", labels, resource=f"{GPU}.shared")]})
    assert add().code == 0
    own = (keys := Site.load("lab").file).kubernetes
    assert (own.gpu_resource, own.gpu_label) == (f"{GPU}.shared", next(iter(labels)))
    assert (list(keys.gpu_types), keys.platform) == (["nvidia-l4"], "linux/arm64")


@pytest.mark.parametrize(
    ("claims", "chosen", "warning"),
    [
        ([claim("a", "ReadWriteOnce"), claim("b"), claim("c", ownerReferences=[])], "b", ""),
        ([claim("a"), claim("packjob")], "packjob", ""),
        ([claim("a", "ReadWriteOnce")], "a", "only where all pods land on one node"),
        ([claim("a"), claim("b")], None, "Several claims could keep runs: a, b"),
        ([claim("a", "ReadWriteOncePod")], "packjob", "kind: PersistentVolumeClaim"),
        (forbidden("persistentvolumeclaims"), None, "may not list volume claims"),
    ],
)
def test_only_an_obvious_claim_is_chosen(add, answers, claims, chosen, warning):
    answers({"get persistentvolumeclaims": claims})
    printed = "".join(add("--json", "--registry=example.org/me").json["warnings"])
    assert (warning in printed, bool(printed)) == (True, bool(warning))
    assert Site.load("lab").file.kubernetes.claim == chosen


def test_a_user_with_few_rights_gets_a_site_and_is_warned_of_what_it_lacks(add, answers):
    answers({ALL_NODES: forbidden("nodes"), " create ": rights("secrets")})
    printed = add()
    assert (printed.code, "You may not create secrets" in printed.stderr) == (0, True)
    assert ("you may not list them" in printed.stdout, "GPUs" in printed.stdout) == (True, False)


@pytest.mark.parametrize(
    ("flags", "changes", "code", "printed"),
    [
        (["--context=lap"], {}, 2, 'Name one with --context. Did you mean "lab"?'),
        (["--namespace=My_Team"], {}, 2, "--namespace: "),
        (["--claim=wrok"], {}, 2, 'Did you mean "work"?'),
        (["--kubeconfig=nowhere"], {}, 2, "--kubeconfig: there is no file"),
        (["--ssh=lab"], {}, 2, "--ssh: Kubernetes is reached"),
        (["--scheduler=slurm", "--claim=a"], {}, 2, "--claim is for kubernetes"),
        ([], {" create ": rights("jobs", "secrets")}, 1, "may not create jobs, create secrets"),
        ([], {" version ": {"serverVersion": {"gitVersion": "v1.28.9"}}}, 1, "1.29 or later"),
        ([], {" version ": "<html>"}, 1, "cannot be read"),
    ],
)
def test_what_cannot_work_writes_no_site(add, answers, flags, changes, code, printed):
    answers(changes)
    refused = add(*flags)
    assert (refused.code, printed in refused.stderr) == (code, True), refused.stderr
    assert not path_of("lab").exists()
