"""From nothing but a login to a site that runs jobs."""

import json
import os
import shlex
from pathlib import Path

import pytest

from tests.integration.lsf import cluster as stand_in
from tests.integration.minis import NO_NAMESPACES


def add(user, mini, name, *flags):
    login = ["--ssh", mini.keys["ssh"], "--ssh-options", shlex.join(mini.keys["ssh_options"])]
    return json.loads(user("site", "add", name, *login, "--json", *flags).stdout)


def check(user, *words, code=0):
    printed = json.loads(user("site", "check", *words, "--json", code=code).stdout)
    assert printed["ok"] == (code == 0)
    assert not any(user.folder.iterdir())
    return {each["check"]: each for each in printed["checks"]}


def leftovers(mini, *queue):
    listed = mini.ask("find", "/home", "-maxdepth", "3", "-name", "check-*") + mini.ask(*queue)
    return [line for line in listed.splitlines() if "check" in line]


def test_a_pool_reports_its_gpus_and_runtimes(pool, newcomer):
    found = add(newcomer(), pool, "seen-pool")
    assert found["version"] in pool.ask("condor_version")
    assert found["gpus"] == {"Stand-in T4": 2, "Stand-in A100-80GB": 2}
    assert found["runtimes"] == {"docker": 1, "isolate": 1, "apptainer": 1}


def test_a_cluster_that_was_added_passes_the_check_which_leaves_nothing(cluster, newcomer):
    found = add(user := newcomer(), cluster, "added-cluster")
    assert found["gpus"] == {"t4": 2, "a100": 2}
    assert {q["name"]: q["time_s"] for q in found["queues"]} == {"main": 7 * 86400, "short": 1800}
    checks = check(user, "added-cluster", "--gpus", "1", "--gpu-type", "a100")
    assert {name for name, each in checks.items() if each["status"] != "ok"} == {"computation"}
    assert "a100: {capability: 8.0, driver: 595" in checks["GPU"]["detail"]
    assert not leftovers(cluster, "squeue", "--format=%j")


@pytest.mark.exhaustive
@pytest.mark.parametrize("mini", ["pool", "cluster"])
def test_submit_takes_the_file_as_it_was_written(request, plain, mini):
    add(user := plain(), request.getfixturevalue(mini), f"new-{mini}")
    user("submit", "--site", f"new-{mini}", "--wait", "sh", "-c", "echo ran > a")
    assert user.outputs == {"a": b"ran\n"}


@pytest.mark.exhaustive
def test_lsf_is_added_and_checked(lsf, newcomer, tmp_path):
    user = newcomer().setting(PATH=f"{lsf.bin}:{os.environ['PATH']}")
    found = json.loads(user("site", "add", "added-lsf", "--json").stdout)
    assert (found["scheduler"], found["machines"]) == ("lsf", len(stand_in.GPUS))
    assert sum(found["gpus"].values()) == sum(map(len, stand_in.GPUS.values()))
    limits = {queue["name"]: (queue["time_s"] or 0) // 60 for queue in found["queues"]}
    assert limits == {name: minutes or 0 for name, minutes in stand_in.QUEUES.items()}
    with Path(found["path"]).open("a") as file:
        file.write(f"store: {tmp_path}/store\nnode_cache: {tmp_path}\n")
    assert check(user, "added-lsf")["store"]["status"] == "ok"
    assert not any((tmp_path / "store").iterdir())


@pytest.mark.exhaustive
@pytest.mark.parametrize("runtime", ["docker", "apptainer", "isolate"])
def test_each_runtime_of_a_pool_is_checked(pool, newcomer, runtime):
    add(user := newcomer(), pool, f"added-{runtime}", "--registry", pool.keys["registry"])
    checks = check(user, f"added-{runtime}", *["--runtime", runtime] * (runtime != "docker"))
    assert checks["runtime"]["detail"].startswith(runtime)


@pytest.mark.exhaustive
def test_a_job_that_does_not_start_is_given_up_with_the_schedulers_reason(pool, newcomer):
    site = pool.variant("choosy", runtime="isolate", htcondor={"requirements": "TARGET.HasUnicorn"})
    checks = check(newcomer(), site, "--timeout", "1s", code=1)
    assert "No machine meets this requirement: TARGET.HasUnicorn" in checks["job"]["detail"]
    assert not leftovers(pool, "condor_q", "-af", "JobBatchName")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("keys", "step", "remedy"),
    [
        ({"queue": "none-such"}, "submission", "which account and queue"),
        ({"store": "/tmp/only-here"}, "job", "may not see packjob's folder"),
        ({"mounts": ["/not/there"]}, "job", "Correct `mounts:`"),
        (
            {"slurm": {"stages": {"isolate": {"wrap": [*NO_NAMESPACES, "env", "PATH=/usr/bin"]}}}},
            "job",
            "user namespaces",
        ),
    ],
)
def test_a_site_that_cannot_run_jobs_fails_with_a_remedy(cluster, newcomer, keys, step, remedy):
    checks = check(newcomer(), cluster.variant("faulty", **keys), code=1)
    assert checks[step]["status"] == "failed"
    assert remedy in checks[step]["remedy"], checks[step]["detail"]
    assert not leftovers(cluster, "squeue", "--format=%j")


@pytest.mark.exhaustive
def test_on_the_login_node_the_check_works_inside_the_store(cluster, newcomer, shared, tmp_path):
    (home := shared / "checker").mkdir()
    for name in ("sbatch", "squeue", "sinfo", "scontrol"):
        real = f'exec docker exec -u researcher -w "$PWD" {cluster.login.id} {name} "$@"'
        (tmp_path / name).write_text(f'#!/bin/sh\nchmod a+rwX -R "{home}"\n{real}\n')
        (tmp_path / name).chmod(0o755)
    user = newcomer().at(home).setting(PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert "slurm" in user("site", "add", "here").stdout
    with (cluster.sites / "here.yaml").open("a") as file:
        file.write(f"store: {home}\n")
    assert check(user, "here")["store"]["status"] == "ok"


def add_namespace(user, mini, name, kubeconfig=None, *flags, code=0):
    own = ["--kubeconfig", kubeconfig or mini.keys["kubernetes"]["kubeconfig"]]
    return user("site", "add", name, *own, "--registry", mini.keys["registry"], *flags, code=code)


def in_namespace(mini):
    """Its Jobs and pods, and the stores of checks in its claim."""
    jobs = mini.ask(
        "kubectl", "get", "jobs,pods", "--namespace=research", "--output=name", user="root"
    )
    stores = mini.ask("busybox", "find", "/var/lib/claim", "-name", "check-*", user="root")
    return {*jobs.split(), *stores.split()}


def test_a_namespace_is_added_without_any_object_being_made(kubernetes, newcomer):
    before = in_namespace(kubernetes)
    found = json.loads(add_namespace(newcomer(), kubernetes, "seen", None, "--json").stdout)
    assert found["kubernetes"] == {"context": "mini", "namespace": "research", "claim": "packjob"}
    assert (found["gpus"], found["warnings"]) == ({"NVIDIA-A100-SXM4-80GB": 2}, [])
    assert in_namespace(kubernetes) <= before


@pytest.mark.exhaustive
def test_a_user_who_may_only_view_a_namespace_gets_no_site(kubernetes, newcomer):
    printed = add_namespace(newcomer(), kubernetes, "viewed", kubernetes.visitor(), code=1).stderr
    assert "you may not create jobs, delete jobs, delete pods, create pods/exec" in printed


@pytest.mark.exhaustive
def test_a_namespace_that_was_added_passes_the_check_which_leaves_nothing(kubernetes, newcomer):
    before = in_namespace(kubernetes)
    add_namespace(user := newcomer(), kubernetes, "added-namespace")
    checks = check(user, "added-namespace", "--gpus", "1", "--gpu-type", "a100")
    assert {name for name, each in checks.items() if each["status"] != "ok"} == {
        "GPU",
        "computation",
    }
    assert in_namespace(kubernetes) <= before


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("keys", "step", "remedy"),
    [
        ({"priority_class": "none-such"}, "submission", "`kubernetes` table"),
        ({"node_selector": {"zone": "moon"}}, "job", "node_selector"),
    ],
)
def test_a_namespace_that_runs_no_job_fails_with_a_remedy(kubernetes, newcomer, keys, step, remedy):
    before = in_namespace(kubernetes)
    site = kubernetes.variant("faulty-namespace", kubernetes=kubernetes.keys["kubernetes"] | keys)
    checks = check(newcomer(), site, "--timeout", "5s", code=1)
    assert (checks[step]["status"], remedy in checks[step]["remedy"]) == ("failed", True)
    assert in_namespace(kubernetes) <= before
