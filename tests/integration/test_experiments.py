"""The examples of roles and of sweeps, by the commands at the top of their packjob.yaml."""

import json
import math
import socket
import subprocess
import sys

import pytest

from tests.integration.user import on

WEIGHTS = pytest.approx([0.0623, 1.0335, 2.6439, 2.3130], abs=1e-4)


def rows(user, *flags):
    return json.loads(user("results", "--json", *flags).stdout)["rows"]


def assert_learned(user, label, servers):
    (row,) = rows(user)
    assert row["state"] == "done"
    assert row["metrics"] == {"untrained_steps": 30.828125, "steps": 500, "servers": servers}
    assert json.loads(user.outputs["policy.json"]) == {"label": label, "weights": WEIGHTS}


@pytest.mark.exhaustive
def test_the_search_needs_a_label_and_learns_to_balance(cloner):
    user = cloner("examples/search")
    assert "--var label=VALUE" in user("run", code=2).stderr
    told = user("run", "--var", "label=first try").stdout
    assert "round 30: the pole stays up for 500.0 steps\n" in told
    assert_learned(user, "first try", servers=8)


@on(others=["kubernetes", "local", "htcondor", "slurm"])
def test_fewer_servers_find_the_same_policy_on_each_scheduler(cloner, submit):
    user = cloner("examples/search")
    user(*submit, "--var", "label=small", "--var", "workers=4", "--wait")
    assert_learned(user, "small", servers=4)


@pytest.mark.exhaustive
def test_the_client_waits_for_a_server_that_is_late(cloner):
    user = cloner("examples/search").running(sys.executable)
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = "--servers={}:{}".format(*holder.getsockname())
    client = user.start("client.py", "--label=late", address)
    with pytest.raises(subprocess.TimeoutExpired):
        client.wait(2)
    with user.start("server.py", "--id=0", address) as server:
        stdout, stderr = client.communicate()
        server.terminate()
    assert "500.0 steps" in stdout, stderr


@pytest.mark.exhaustive
@pytest.mark.usefixtures("cluster")
def test_the_scaling_benchmark_ends_in_a_table_and_a_plot(cloner):
    user = cloner("examples/scaling")
    user("submit", "--site", "mini-slurm", "--wait")
    points = [(mpi, ranks) for mpi in ("openmpi", "mpich") for ranks in "124"]
    logs, groups = user("logs").stdout, rows(user, "--group")
    assert [(group["vars"]["mpi"], group["vars"]["ranks"]) for group in groups] == points
    for (mpi, ranks), group in zip(points, groups, strict=True):
        library = {"openmpi": "Open MPI", "mpich": "MPICH"}[mpi]
        assert logs.count(f"{library}, world of {ranks}:") == group["done"] == 3
        assert group["metrics"]["turn_rate"] == pytest.approx(1 / (4 * math.pi), rel=2e-3)
        assert 0 < group["metrics"]["seconds_per_step"] < group["seconds"] / 10

    user("results", "--plot", "scaling.png", "--x", "ranks", "--y", "seconds_per_step")
    assert (user.folder / "scaling.png").read_bytes().startswith(b"\x89PNG")
