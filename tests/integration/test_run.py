"""`packjob run`, and the local scheduler."""

import json
import os
import pty
import signal

import pytest

from packjob import parallel
from tests.integration.user import until


@pytest.fixture(params=["isolate", "docker"])
def run(request):
    if request.param == "docker":
        request.getfixturevalue("engine")
    return ["run", "--runtime", request.param]


def test_stdin_stdout_and_the_exit_code_pass_through(run, plain):
    user = plain()
    assert user(*run, "sh", "-c", "tr a-z A-Z; exit 7", code=7, stdin="abc").stdout == "ABC"
    assert user("logs").stdout == "ABC"
    assert user.unit()["exit_code"] == 7


def test_a_missing_program_is_named(run, plain):
    assert 'cannot start "pyhton"' in plain()(*run, "pyhton", code=127).stderr


def test_breakpoint_works_on_a_terminal(run, plain):
    user = plain().write({"main.py": "x = 6\nbreakpoint()\nexit(x)"})
    keyboard, terminal = pty.openpty()
    process = user.start(*run, stdin=terminal, stdout=terminal, stderr=terminal)
    os.close(terminal)

    def expect(text):
        seen = b""
        while text not in seen:
            seen += os.read(keyboard, 1)

    expect(b"(Pdb) ")
    os.write(keyboard, b"p x * 7\n")
    expect(b"42")
    os.write(keyboard, b"x = 9\ncontinue\n")
    assert process.wait() == 9


def test_ctrl_c_reaches_the_job(run, plain):
    script = "import time\ntry:\n print(); time.sleep(300)\nexcept KeyboardInterrupt:\n exit(9)"
    process = plain().write({"main.py": script}).start(*run)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 9


@pytest.mark.exhaustive
def test_digits_trains_with_no_docker_and_no_cluster(digits):
    user = digits.setting(DOCKER_HOST="unix:///nonexistent")
    assert "Using local on this machine, with isolate" in user("submit", "--wait").stderr
    assert json.loads(user.outputs["metrics.json"])["accuracy"] > 0.9
    assert user.outputs["model.pkl"]
    assert "no engine answers" in user("run", "--runtime", "docker", code=1).stderr


@pytest.mark.exhaustive
def test_a_job_waits_for_free_cpus(plain):
    user, everything = plain(), ["submit", "--cpus", str(parallel.cpus())]
    first = user(*everything, "sleep", "300").stdout.strip()
    until(lambda: user.unit(first)["state"] == "running")
    second, third = (user("submit", "true").stdout.strip() for _ in range(2))
    assert user.unit(second)["state"] == "queued"
    user("cancel", third)
    user("cancel", first)
    until(lambda: user.unit(second)["state"] == "done")
    assert (user.unit(third)["state"], user.unit(third)["exit_code"]) == ("cancelled", None)


@pytest.mark.exhaustive
def test_a_job_whose_worker_was_killed_is_lost(plain):
    user = plain()
    user("submit", "sh", "-c", "echo ready; sleep 300")
    until(lambda: user("logs").stdout)
    os.kill(int(user.unit()["job_id"]), signal.SIGKILL)
    assert until(lambda: (state := user.unit()["state"]) != "running" and state) == "lost"


def test_a_variable_that_has_to_be_given_hinders_no_build_and_reaches_the_job(plain):
    user = plain("vars: {label: null}\nenv: {WHO: '{{label}} in {{run}}'}\ncommand: printenv WHO")
    user("build", "--locked")
    assert "--var label=VALUE" in user("run", code=2).stderr
    assert user("run", "--var=label=it's").stdout == f"it's in {user.latest.resolve().name}\n"
