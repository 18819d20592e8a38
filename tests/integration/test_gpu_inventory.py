"""`packjob gpus` agrees with the mini clusters while jobs hold their GPUs."""

import json
import re

import pytest

from tests.integration.toys import wheel
from tests.integration.user import until

SUBMIT_FILE = ["executable=/bin/sleep", "arguments=300", "request_gpus=1", "request_cpus=3"]


def list_gpus(user, site, *flags):
    return json.loads(user("gpus", "--site", site, "--json", *flags).stdout)


def once_held(user, site, count, *flags):
    """Return the listing once the only user holds that many GPUs."""

    def held():
        return [each["gpus_exclusive"] for each in list_gpus(user, site, *flags)["users"]]

    until(lambda: held() == [count])
    # In the first that shows them, the jobs may have started after the hosts were read.
    return list_gpus(user, site, *flags)


def test_it_agrees_with_htcondor(pool, newcomer):
    lines = [*SUBMIT_FILE, "initialdir=/tmp", "require_gpus=Capability >= 8"]
    job = pool.ask("condor_submit", "-terse", "/dev/null", *lines, "-queue", "2").split(".")[0]
    try:
        now = once_held(newcomer(), "mini-htcondor", 2, "--gpu-memory=40G")
    finally:
        pool.ask("condor_rm", job)
    (host,) = now["hosts"]
    assert (host["gpus"], host["gpus_exclusive"], host["cpus"]) == (4, 2, 32)
    assert host["cpus_used"] == now["users"][0]["cpus"] >= 6
    assert {each["memory_mib"]: each["count"] for each in host["models"]} == {15360: 2, 81920: 2}
    assert (host["group"], host["fits"]) == ("free", "later")


def test_it_agrees_with_slurm(cluster, newcomer):
    sbatch = ["sbatch", "--parsable", "--output=/dev/null", "--mem-per-cpu=50", "--wrap=sleep 300"]
    asked = (["--nodes=2", "--gres=gpu:1"], ["--gpus=a100:1", "-c2", "--partition=short"])
    jobs = [cluster.ask(*sbatch, *flags).strip() for flags in asked]
    try:
        now = once_held(newcomer(), "mini-slurm", 3, "--gpus=1")
        short = list_gpus(newcomer(), "mini-slurm", "--queue=short")
    finally:
        cluster.ask("scancel", *jobs)
    assert [(h["host"], h["gpus_exclusive"], h["cpus_used"], h["fits"]) for h in now["hosts"]] == [
        ("node1", 1, 1, "now"),
        ("node2", 0, 3, "later"),
    ]
    assert [(user["gpus_exclusive"], user["cpus"]) for user in short["users"]] == [(1, 2)]


def test_it_agrees_with_kubernetes(kubernetes, newcomer):
    def admin(*words):
        return kubernetes.ask("kubectl", "--namespace=default", *words, user="root")

    def container(name, cpu, gpus=0, **more):
        sizes = {"limits": {"cpu": cpu, "nvidia.com/gpu": gpus}}
        return {
            "name": name,
            "image": "none",
            "imagePullPolicy": "Never",
            "resources": sizes,
        } | more

    # With no image it never starts, and holds its share all the same.
    early = [container("sidecar", "500m", restartPolicy="Always"), container("set-up", "4")]
    spec = {"nodeName": "machine", "initContainers": early, "containers": [container("a", "1", 1)]}
    admin("run", "holder", "--image=none", f"--overrides={json.dumps({'spec': spec})}")
    try:
        now = list_gpus(
            newcomer(), "mini-kubernetes", "--gpus=2", "--hosts=nvidia.com/gpu.family=ampere"
        )
        millicpus = int(re.search(r"holder +(\d+)m", admin("describe", "node", "machine"))[1])
    finally:
        admin("delete", "pod", "holder", "--force")
    (host,), holder = now["hosts"], now["users"][0]
    assert (millicpus, holder["cpus"], holder["gpus_exclusive"]) == (4500, 5, 1)
    assert (host["gpus"], host["gpus_exclusive"], host["fits"]) == (2, 1, "later")


@pytest.mark.exhaustive
def test_a_user_who_sees_one_namespace_is_shown_no_host(kubernetes, newcomer):
    site = kubernetes.variant("visiting", kubernetes={"kubeconfig": kubernetes.visitor()})
    printed = newcomer()("gpus", "--site", site, "--json")
    assert ("may not list nodes" in printed.stderr, "other namespaces" in printed.stderr) == (
        True,
        True,
    )
    assert (json.loads(printed.stdout)["hosts"], json.loads(printed.stdout)["cpus"]) == ([], None)


@pytest.mark.exhaustive
def test_a_host_whose_driver_cannot_run_the_lock_does_not_fit(cluster, plain):
    wheels = wheel("torch", "2.14.1") | wheel("nvidia-cuda-runtime", "13.0.96")
    text = "--no-index\n-f wheels\ntorch\nnvidia-cuda-runtime"
    user = plain("resources: {gpus: 1}").write(wheels | {"requirements.txt": text})
    user("lock")
    assert [host["lacks"] for host in list_gpus(user, "mini-slurm")["hosts"]] == ["gpu-fit", None]
    assert not any(h["lacks"] for h in list_gpus(user, "mini-slurm", "--gpu-fit=false")["hosts"])
