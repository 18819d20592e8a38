"""Servers and a client that find each other, and end together."""

import json

import psutil
import pytest

from tests.integration.user import on, until

SERVER = """
import os, signal, socket, sys, time
task, port, fate = sys.argv[1:]
assert (task, port) == (os.environ["PACKJOB_TASK"], os.environ["PACKJOB_PORT"])
signal.signal(signal.SIGTERM, lambda *_: (open(f"stopped-{task}", "w"), sys.exit(1)))
print("serving", task)
if task == "1" and fate == "crash":
    import missing_module
if task == "1" and fate == "kill":
    os.kill(os.getppid(), signal.SIGKILL)
server = socket.create_server(("", int(port)))
while True:
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "").replace("10000", "")
    server.accept()[0].sendall(f"{task}{'+' * bool(gpus)}".encode())
"""
CLIENT = """
import os, socket, sys, time
addresses, fate, text = sys.argv[1:]
assert addresses == os.environ["PACKJOB_ADDRESSES_SERVER"]
def ask(address):
    while True:
        try:
            return socket.create_connection(address.split(":")).recv(9).decode()
        except OSError:
            time.sleep(0.1)
print(*map(ask, addresses.split(",")), text, os.environ["OMP_NUM_THREADS"])
time.sleep(600 * (fate != "well"))
"""
KEYS = """
vars: {fate: well, text: hello, cpus: 1, gpus: 0, servers: 3}
resources: {memory: 512M}
roles:
  server:
    replicas: "{{servers}}"
    resources: {cpus: "{{cpus}}", gpus: "{{gpus}}"}
    command: python server.py {{task}} {{port}} {{fate}}
  client:
    main: true
    resources: {cpus: 2}
    command: python client.py {{addresses.server}} {{fate}} {{text}}
"""
OTHERS = [
    "local-docker",
    "htcondor-isolate",
    "htcondor-apptainer",
    "slurm-apptainer",
    "lsf-apptainer",
]


@pytest.fixture
def group(plain):
    return lambda keys="": plain(KEYS + keys).write({"server.py": SERVER, "client.py": CLIENT})


@pytest.fixture
def is_quiet(request, submit):
    """Tells that nothing of the user's is left in the queue, or on this machine."""
    if "local" in submit:
        return lambda: (
            not any(
                "server.py" in (p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])
            )
        )
    if "mini-lsf" in submit:
        return lambda: all(job.has_ended for job in request.getfixturevalue("lsf").jobs)
    if "mini-kubernetes" in submit:
        kube = request.getfixturevalue("kubernetes")
        before = {each["metadata"]["uid"] for each in kube.objects()}
        return lambda: {each["metadata"]["uid"] for each in kube.objects()} <= before
    is_pool = "mini-htcondor" in submit
    mini = request.getfixturevalue("pool" if is_pool else "cluster")
    return lambda: not mini.ask(*["condor_q", "-af", "ClusterId"] if is_pool else ["squeue", "-h"])


@on("local", "htcondor", others=["slurm", "lsf", "kubernetes", *OTHERS])
def test_a_client_reaches_its_servers_which_stop_when_it_ends(group, submit, is_quiet):
    user = group()
    user(*submit, "--var", "text={{port}}")
    user.reaches("done")
    until(is_quiet)
    user("fetch")
    assert user("logs").stdout == "0 1 2 {{port}} 2\n"
    assert user("logs", "--task", "server-2").stdout == "serving 2\n"
    assert set(user.outputs) == {"stopped-0", "stopped-1", "stopped-2"}
    assert json.loads((user.latest / "server-1/exit.json").read_text())["exit_code"] == 1


@on(others=["local", "kubernetes", "htcondor", "slurm", "lsf"])
def test_a_replica_that_crashes_fails_the_unit_with_its_cause(group, submit, is_quiet):
    user = group()
    assert "server-1 on " in user(*submit, "--var", "fate=crash", "--wait", code=1).stderr
    cause, told = user.why()
    assert (cause, "no module missing_module" in told) == ("module", True)
    until(is_quiet)
    user("retry", "--wait", code=1)
    assert user.unit()["attempts"] == 2


@pytest.mark.exhaustive
@on("local", "htcondor", "slurm", "lsf", "kubernetes")
def test_a_replica_that_is_killed_fails_the_unit(group, submit, is_quiet):
    told = group()(*submit, "--var", "fate=kill", "--wait", code=1).stderr
    assert "server-1 died without an exit record" in told
    until(is_quiet)


@pytest.mark.exhaustive
@on("local", "htcondor", "slurm", "lsf", "kubernetes")
def test_a_cancelled_group_leaves_nothing(group, submit, is_quiet):
    user = group()
    user(*submit, "--var", "fate=linger")
    user.awaits("0 1 2")
    user("cancel")
    user.reaches("cancelled")
    until(is_quiet)


@pytest.mark.exhaustive
@on("local", "htcondor", "slurm", "lsf", "kubernetes")
@pytest.mark.parametrize("cpus", ["1", "2"])
def test_a_sweep_of_groups_repeats_each(group, submit, is_quiet, cpus):
    user = group("sweep: {text: [a, b]}\nrepeat: 2\nmetrics: {cpus: '0 1 2 . (.)'}")
    user(*submit, "--var", f"cpus={cpus}", "--at-once", "1", "--wait")
    assert [(row["unit"], row["repeat"], row["metrics"]) for row in user.rows()] == [
        (f"text={text}", repeat, {"cpus": 2}) for text in "ab" for repeat in (0, 1)
    ]
    assert user("logs", "--unit", "text=b").stdout == "0 1 2 b 2\n" * 2
    first, second = (
        json.loads(p.read_text()) for p in sorted(user.latest.glob("units/*/exit.json"))
    )
    assert first["ended"] < second["started"]
    until(is_quiet)


@pytest.mark.exhaustive
@on("htcondor", "slurm", "lsf")
def test_each_role_has_its_own_gpus(group, submit):
    told = group()(*submit, "--var", "gpus=1", "--var", "servers=2", "--wait")
    assert told.stdout == "0+ 1+ hello 2\n"


@pytest.mark.exhaustive
@on("htcondor", "kubernetes")
def test_a_group_that_is_not_complete_by_its_deadline_fails(group, submit, is_quiet):
    told = group("deadline: 15s")(*submit, "--var", "gpus=2", "--wait", code=1).stderr
    assert "the group was not complete within 15 s: server-" in told
    until(is_quiet)


@pytest.mark.exhaustive
@on("htcondor")
@pytest.mark.parametrize(
    ("command", "proc", "cause"),
    [("condor_vacate_job", 0, "client-0 lost its machine"), ("condor_hold", 2, "server-1")],
)
def test_a_group_that_the_pool_breaks_up_fails(group, submit, pool, is_quiet, command, proc, cause):
    user = group()
    user(*submit, "--var", "fate=linger")
    user.awaits("0 1 2")
    pool.ask(command, f"{user.unit()['job_id']}.{proc}")
    assert cause in user.reaches("failed")["detail"]
    until(is_quiet)


@pytest.mark.exhaustive
@on("htcondor", "kubernetes")
def test_a_group_that_fits_no_machine_holds_up_no_other(plain, submit):
    roles = "roles: {a: {command: 'true'}, b: {command: 'true'}}"
    user = plain(roles + "\nresources: {cpus: '{{n}}'}\nsweep: {n: [100, 1]}")
    user(*submit)
    until(lambda: user.states() == ["queued", "done"])
    assert ("--cpus 32" if "mini-htcondor" in submit else "--cpus 64") in user("why").stdout
    user("cancel")


@pytest.mark.exhaustive
def test_a_server_that_cannot_start_fails_its_client(plain):
    user = plain("roles: {server: {command: nothing, main: false}, client: {command: sleep 300}}")
    assert 'cannot start "nothing"' in user("run", code=127).stderr


@pytest.mark.exhaustive
def test_the_time_limit_covers_all_repeats_of_a_group(plain):
    """Each repeat is shorter than the limit, and together they are far longer."""
    user = plain("roles: {a: {command: sleep 1, replicas: 2}}\nrepeat: 30")
    user("submit", "--scheduler=local", "--time=5s", "--wait", code=1)
    assert user.why()[0] == "time"
