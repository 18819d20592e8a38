"""Entering an image on a node that has no Docker and no Python: the mini cluster's first."""

import re

import pytest

from tests.integration.minis import NO_NAMESPACES
from tests.integration.user import rarely

NO_MODULES = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /opt/modules && exec "$@"', "sh"]


@pytest.fixture
def node(cluster, request):
    """Gives the words that submit to node1, with a cache and a store that are the test's own.

    The cache is not in /tmp, since each of Slurm's jobs has a /tmp of its own.
    """
    name = re.sub(r"\W", "", request.node.name)

    def submit(stage=None, **keys):
        own = {"node_cache": f"/var/tmp/{name}", "store": f"~/{name}"}
        slurm = {"constraint": "t4", "stages": {"isolate": stage or {}}}
        return ["submit", "--site", cluster.variant("node", slurm=slurm, **own | keys)]

    submit.ask = lambda script: cluster.ask("sh", "-ec", script, name, on="node1")
    yield submit
    submit.ask('rm -rf "/var/tmp/$0" ~/"$0"')


def failure(user, *words):
    """The cause, which has to be in the unit's own log too. The command must not have run."""
    user(*words, "--wait", "echo", "ran", code=1)
    unit, logs = user.unit(), user("logs")
    assert (unit["state"], logs.stdout) == ("failed", "")
    assert f"packjob: {unit['detail']}\n" in logs.stderr
    return unit["detail"]


def test_the_nodes_have_neither_docker_nor_python(node):
    assert node.ask("command -v docker || command -v python3 || command -v bwrap || :") == ""


@pytest.mark.parametrize("runtime", ["isolate", *rarely("apptainer")])
def test_a_job_sees_its_gpus_and_their_driver_and_no_more_of_the_node(node, plain, runtime):
    look = (
        "echo $CUDA_VISIBLE_DEVICES; ls -d /dev/nvidia* /usr/bin/srun /etc/slurm /run/munge "
        "/home/researcher/.ssh; cat /proc/*/comm | grep slurm; nvidia-smi | head -n 1; python -c "
        "'import ctypes; ctypes.CDLL(\"libcuda.so.1\")' && echo driver; :"
    )
    user, words = plain(), [*node(), "--runtime", runtime, "--wait"]
    assert user(*words, "sh", "-c", look).stdout.strip() == ""
    assert user(*words, "--gpus=2", "sh", "-c", look).stdout.splitlines() == [
        *("0,1", "/dev/nvidia0", "/dev/nvidia1", "/dev/nvidiactl"),
        *("GPU-0, Stand-in T4, 550.54.15", "driver"),
    ]


@pytest.mark.exhaustive
def test_a_job_that_can_see_the_node_refuses_to_run(node, plain):
    leaky = {"options": "--bind /home /home"}
    assert "can see the node's /home/researcher" in failure(plain(), *node(leaky))


@pytest.mark.exhaustive
def test_where_bubblewrap_cannot_start_apptainer_isolates_the_job(node, plain):
    """The node has no setuid Apptainer, so bubblewrap is what is taken away."""
    user = plain()
    user(*node(), "--wait", "true")
    node.ask('chmod -x "/var/tmp/$0"/*/*/tools/opt/env/bin/bwrap')
    told = user(*node(), "--wait", "sh", "-c", "test -e /etc/slurm || echo isolated")
    assert told.stdout == "isolated\n"
    assert "so Apptainer isolates the job" in user("logs").stderr


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("before", "message"),
    [(NO_MODULES, "no way of isolating the job works"), ([], "could not enter")],
    ids=["without Apptainer", "with Apptainer"],
)
def test_without_user_namespaces_the_job_fails_and_never_runs_bare(node, plain, before, message):
    wrapper = [*before, *NO_NAMESPACES, "env", "PATH=/usr/bin"]
    assert message in failure(plain(), *node({"wrap": wrapper}))


@pytest.mark.exhaustive
def test_a_missing_mount_is_named(node, plain):
    user = plain("mounts: /not/there")
    assert "mount /not/there is not there on node1" in failure(user, *node())
    assert user.why()[0] == "input"


@pytest.mark.exhaustive
def test_a_damaged_layer_is_named_and_the_remedy_works(node, plain):
    user = plain()
    user(*node(), "--wait", "true")
    largest = 'rm -r "/var/tmp/$0"; cd ~/"$0"/blobs; f=$(ls -S | head -n 1); '
    node.ask(f"{largest} echo >$f")
    assert "Sending 1 file " in user(*node(), "--wait", "true").stderr
    # Damage that keeps the size and the time is found only on the node.
    layer = node.ask(f"{largest} touch -r $f t; printf xxxx 1<>$f; touch -r t $f; rm t; echo $f")
    assert f"the layer {layer.strip()} is damaged" in failure(user, *node())
    node.ask(f'rm ~/"$0"/blobs/{layer}')
    assert "Sending 1 file " in user(*node(), "--wait", "true").stderr


@pytest.fixture
def pair(plain):
    """Two users whose images differ by one small package."""
    return plain(), plain().write({"requirements.txt": "six"})


@pytest.mark.exhaustive
def test_the_store_gets_only_the_layers_that_it_lacks(node, pair):
    def stored(user):
        user(*node(), "--wait", "true")
        return [*map(int, node.ask('find ~/"$0"/blobs -type f -printf "%s\\n"').split())]

    first, second = map(stored, pair)
    assert len(first) < len(second) < 15
    assert sum(second) - sum(first) < 1 << 20


def test_status_and_wait_show_the_unpacking_and_the_job_cannot_write_to_its_image(node, plain):
    slow = '#!/bin/sh\nwhile [ -e "$0.wait" ]; do sleep 0.1; done; exec /usr/bin/tar "$@"'
    node.ask(f"mkdir ~/$0 && cd ~/$0 && echo '{slow}' >tar && chmod +x tar && touch tar.wait")
    wrap = ["env", f"PATH={node.ask('echo ~/$0').strip()}:/usr/bin"]
    user, write = plain(), "echo >>/opt/env/lib/python3.8/os.py || echo refused"
    job = user.start(*node({"wrap": wrap}), "--wait", "sh", "-c", write)
    assert any("is unpacking its image: 0%" in line for line in job.stderr)
    assert [user.unit()[key] for key in ("state", "phase")] == ["running", "unpacking"]
    assert "running (unpacking 0%)" in user("status").stdout
    node.ask("rm ~/$0/tar.wait")
    assert job.communicate()[0] == "refused\n"
    assert user.unit()["phase"] is None


@pytest.mark.exhaustive
def test_a_cache_that_is_too_small_for_the_image_is_named(node, plain):
    assert "cache may hold only 10 MiB" in failure(plain(), *node(node_cache_size="10M"))
