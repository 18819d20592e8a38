"""Looking inside a job: attach, forward and notebook, and who else can reach them."""

import json
import os
import random
import signal
import socket
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.integration.barrier import WAIT
from tests.integration.kube import STORAGE
from tests.integration.terminal import Terminal
from tests.integration.user import on, until

CLUSTERS = ["slurm", "htcondor", "kubernetes"]
RUNTIMES = ["local-docker", "htcondor-isolate", "slurm-apptainer", "box"]
STRANGER = 4242  # the uid of a second user

SERVER = """
import http.server, signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
print(server.server_port, "ready")
server.serve_forever()
"""
# Runs in the job, and has the kernel that JupyterLab has started run a cell.
CELL = """
import glob, sys, jupyter_client
client = jupyter_client.BlockingKernelClient()
client.load_connection_file(*glob.glob("/tmp/*/kernel-*.json"))
client.start_channels(hb=False)  # the heartbeat takes a slow kernel for a dead one
client.wait_for_ready(120)
client.execute_interactive(sys.argv[1], timeout=120)
print(client.transport)
"""


def place(submit):
    return [word for word in submit[1:] if word not in ("--scheduler", "local")]


@contextmanager
def started(user, *words):
    """In a process group of its own, as under a shell, so that Ctrl-C reaches its ssh too."""
    with user.start(*words, start_new_session=True) as process:
        try:
            yield process
        finally:
            interrupt(process)


def interrupt(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGINT)
    return process.wait(120)


def get(url):
    return httpx.get(url, trust_env=False, timeout=60)


def get_as_stranger(url):
    request = 'exec 3<>"/dev/tcp/$1/$2"; printf "GET / HTTP/1.0\\r\\n\\r\\n" >&3; cat <&3'
    words = ["bash", "-c", request, "bash", httpx.URL(url).host, str(httpx.URL(url).port)]
    return subprocess.run(words, user=STRANGER, cwd="/", capture_output=True).stdout


@on("local", others=[*CLUSTERS, *RUNTIMES])
def test_a_command_a_shell_and_a_port_are_those_of_the_running_job(plain, submit):
    large = random.randbytes(5 << 20).decode(errors="surrogateescape").replace("\r", "")
    user = plain("env: {OWN: the job's}").write({"server.py": SERVER, "code.txt": "snapshot"})
    user(*submit, "python", "server.py")
    user.awaits("ready")
    port = user("logs").stdout.split()[0]

    told = user("attach", "--", "sh", "-c", "echo $OWN; cat code.txt >&2; cat >large; exit 3",
                code=3, stdin=large)  # fmt: skip
    assert (told.stdout, told.stderr) == ("the job's\n", "snapshot")

    terminal = Terminal(user, "attach")
    terminal.converse(b"", b"(packjob) ")
    terminal.check_resizing()
    terminal.converse(b"sh -c 'echo $((6 * 7)); exec sleep 300'\r", b"42")
    terminal.converse(b"\x03", b"(packjob) ")
    terminal.converse(b"exit 4\r", b"exit")
    assert terminal.process.wait(60) == 4

    with started(user, "forward", "latest", port) as forward:
        url = forward.stdout.readline().strip()
        assert get(f"{url}/large").content == large.encode(errors="surrogateescape")
        assert get_as_stranger(url) == b""
        user("cancel")
        said = forward.communicate(timeout=120)[1]
        assert (forward.returncode, "Refused a connection" in said) == (0, True), said
    user.reaches("cancelled")
    assert "is not running (cancelled)" in user("attach", code=1).stderr


@on(others=["local", *CLUSTERS])
def test_a_command_ends_with_its_connection_or_its_job_and_mistakes_are_named(
    plain, submit, barrier
):
    user = plain(barrier.keys).write({"server.py": SERVER})
    user(*submit, "sh", "-c", f"python server.py & {WAIT}")
    user.awaits("ready")
    port = user("logs").stdout.split()[0]
    assert 'cannot start "nope"' in user("attach", "--", "nope", code=127).stderr
    assert "nothing in the job listens" in user("forward", "latest", "9", code=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flag = f"--local-port={taken.getsockname()[1]}"
        assert "is taken" in user("forward", "latest", port, flag, code=2).stderr

    waiting = ["attach", "--", "sh", "-c", "echo $$; exec sleep 300"]
    with started(user, *waiting) as attached:
        pid = attached.stdout.readline().strip()
        assert interrupt(attached) == 130
    until(lambda: not user("attach", "--", "sh", "-c", f"ls /proc | grep -x {pid}; :").stdout)

    with started(user, *waiting) as attached:
        attached.stdout.readline()
        barrier.open()
        assert attached.wait(120) == 1
        assert "own command has ended" in attached.stderr.read()
    user.reaches("done")


@on(others=["local", *CLUSTERS])
def test_a_sweeps_unit_is_chosen_by_name(plain, submit):
    user = plain("sweep: {n: [1, 2]}\nenv: {N: '{{n}}'}\nresources: {memory: 256M}")
    user(*submit, "sleep", "300")
    until(lambda: user.states() == ["running"] * 2)
    assert "Choose one with --unit" in user("attach", code=2).stderr
    for n in "12":
        assert user("attach", f"--unit=n={n}", "--", "printenv", "N").stdout == f"{n}\n"
    user("cancel", "--unit=n=2")
    until(lambda: user.states() == ["running", "cancelled"])
    assert user("attach", "--", "printenv", "N").stdout == "1\n"
    user("cancel")


@on(others=["local", *CLUSTERS])
def test_a_replica_is_chosen_by_name(plain, submit):
    roles = {
        "server": {"command": "sleep 300", "env": {"WHO": "server"}},
        "client": {"command": "sleep 300", "env": {"WHO": "client"}, "main": True},
    }
    user = plain(f"roles: {json.dumps(roles)}\nresources: {{memory: 256M}}")
    user(*submit)
    user.reaches("running")
    for role in roles:
        assert user("attach", f"--task={role}-0", "--", "printenv", "WHO").stdout == f"{role}\n"
    assert "server-0" in user("attach", "--task=server", code=2).stderr
    user("cancel")


@on(others=["slurm", "kubernetes"])
def test_a_task_is_reached_on_its_own_node(plain, submit):
    user = plain("resources: {memory: 256M, nodes: 2}")
    user(*submit, "sleep", "300")
    user.reaches("running")
    assert user("attach", "--", "printenv", "RANK").stdout == "0\n"
    assert user("attach", "--task=task-1", "--", "printenv", "RANK").stdout == "1\n"
    user("cancel")


@on(others=["lsf"])
def test_lsf_names_its_own_command(plain, submit):
    user = plain()
    user(*submit, "sleep", "300")
    user.reaches("running")
    assert "battach" in user("attach", code=2).stderr
    user("cancel")


@on(others=["local", *CLUSTERS, "local-docker"])
def test_a_notebook_runs_cells_for_its_owner_alone_and_its_files_are_kept(request, plain, submit):
    user = plain().write({"cell.py": CELL, "secrets.py": "raise SystemExit"})
    before = user.lock
    with started(user, "notebook", *place(submit)) as notebook:
        link = notebook.stdout.readline().strip()
        assert link, notebook.stderr.read()
        url, token = link.split("/lab?token=")
        assert "JupyterLab" in get(link).text
        assert get(f"{url}/api/contents").status_code == 403
        assert get_as_stranger(url) == b""
        kernels = f"{url}/api/kernels?token={token}"
        assert httpx.post(kernels, trust_env=False, timeout=120).status_code == 201
        cell = f"open('made', 'w').write('{(text := uuid.uuid4().hex)}')"
        assert user("attach", "--", "python", "-I", "cell.py", cell).stdout.endswith("ipc\n")
        if submit[1] == "--site":
            check_hidden(request, submit, user, token)
        assert interrupt(notebook) == 0
        assert token not in notebook.stderr.read()
    assert user.outputs == {"made": text.encode()}
    assert subprocess.run(["grep", "-r", token, user.folder]).returncode == 1
    assert [each["name"] for each in user.lock] == ["default", "notebook"]
    assert user.lock[:1] == before
    assert user.rows("--all") == []


def check_hidden(request, submit, user, token):
    """Check what a second user, and even root, can find of a running notebook."""
    kind = submit[2].removeprefix("mini-")
    mini = request.getfixturevalue({"htcondor": "pool", "slurm": "cluster"}.get(kind, kind))
    node = mini.machines.get(user.unit()["host"], mini.login)
    job = str(user.unit()["job_id"])

    def sh(script, uid=STRANGER, machine=node):
        code, output = machine.exec_run(["sh", "-c", script], user=str(uid))
        return code, output.decode(errors="replace")

    processes = "".join(read(path) for path in Path("/proc").glob("[0-9]*/cmdline"))
    assert "jupyterlab" in processes
    assert token not in processes
    places = f"/home /var/log /var/spool /var/lib/slurm {STORAGE}"
    search = f"find {places} -type f -size -2000k -exec grep -l {token} {{}} +"
    assert sh(f"{search} 2>/dev/null", uid=0)[1] == ""

    find = "find /home /var/lib/docker/volumes " + STORAGE + " -type p -path '*/attach/shell'"
    (pipe,) = set(sh(f"{find} 2>/dev/null", uid=0)[1].split())
    assert "Permission denied" in sh(f"echo name >{pipe}")[1]

    if kind == "kubernetes":
        objects = mini.objects(user)
        assert token not in str(objects)
        (pod,) = (each["metadata"]["name"] for each in objects if each["kind"] == "Pod")
        assert token not in mini.admin("logs", pod)
        enter = f"kubectl --as=visitor --namespace=research exec {pod} -- true"
        assert 'cannot create resource "pods/exec"' in sh(enter, uid=0)[1]
        return
    describe, enter = {
        "slurm": (f"scontrol show job -dd {job}", f"srun --jobid={job} --overlap true"),
        "htcondor": (f"condor_q -allusers -long {job}", f"condor_ssh_to_job {job} true"),
    }[kind]
    code, ad = sh(f". /etc/profile; {describe}", "nobody", mini.login)
    assert (code, "researcher" in ad, token in ad) == (0, True, False)
    code, refusal = sh(f". /etc/profile; {enter}", "nobody", mini.login)
    assert code not in (0, 127), refusal


def read(path):
    try:
        return path.read_text(errors="replace")
    except OSError:  # the process has ended
        return ""
