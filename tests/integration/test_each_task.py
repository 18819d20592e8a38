"""A script that runs once, and starts some of its commands in every task."""

import json
import os
import subprocess

import pytest

from tests.integration.user import until

SCRIPT = """\
#SBATCH --nodes=2 --ntasks-per-node=2 --mem=1G
mkdir out && cd out
echo once >>prepared
export FIRST=$(uname -n)
for step in a b; do
    srun sh -c "echo \\$FIRST \\$RANK >$step\\$RANK" | cat
done
cat prepared a* b*
"""


def planned(user, script):
    keys = json.dumps({"command": script, "shell": True})
    (unit,) = json.loads(user.write({"packjob.yaml": keys})("plan", "--json").stdout)["units"]
    return unit


def start(user, script, count=3):
    """Starts the tasks as the agent does, each in a process group of its own."""
    unit = planned(user, script)
    return [
        subprocess.Popen(
            unit["command"],
            cwd=user.folder,
            env=os.environ | unit["env"] | {"RANK": str(rank), "WORLD_SIZE": str(count)},
            start_new_session=True,
        )
        for rank in range(count)
    ]


@pytest.mark.exhaustive
def test_an_imported_script_runs_once_and_its_steps_on_both_nodes(cluster, plain):
    user = plain().write({"job": SCRIPT})
    user("import", "--force", "job")
    with (user.folder / "packjob.yaml").open("a") as file:
        file.write('environment: {python: "3.8"}\n')  # its image is built already
    printed = user("submit", "--site", "mini-slurm", "--wait").stdout
    assert printed == "once\n" + "".join(f"node1 {rank}\n" for rank in range(4)) * 2
    assert [path.name for path in (user.latest / "outputs").iterdir()] == ["out"]


def test_each_task_keeps_its_rank_and_gets_the_scripts_words_and_variables(newcomer):
    script = """set -u; export A="a 'b'
"; trap 'echo end >end' EXIT
each_task sh -c 'printf %s "$A$1$2$B" >$RANK' sh '' 'c  d' &
wait
B=e each_task sh -c 'printf %s "$B" >>$RANK'"""
    tasks = start(user := newcomer(), script)
    assert [task.wait() for task in tasks] == [0, 0, 0]
    assert {(user.folder / str(rank)).read_text() for rank in range(3)} == {"a 'b'\nc  de"}
    assert (user.folder / "end").exists()


def test_a_trace_shows_no_value_of_a_variable(newcomer):
    tasks = start(
        user := newcomer(), "export A=hush; exec 2>trace; set -x; each_task true", count=2
    )
    assert [task.wait() for task in tasks] == [0, 0]
    assert (user.folder / "trace").read_text().lstrip("+") == " each_task true\n"


def test_a_failure_before_the_first_step_leaves_no_task_waiting(newcomer):
    tasks = start(user := newcomer(), "(exit 7)\neach_task touch started")
    assert [task.wait() for task in tasks] == [7, 0, 0]
    assert [path.name for path in user.folder.iterdir()] == ["packjob.yaml"]


def test_a_task_whose_command_fails_ends_with_its_code(newcomer):
    first, second = start(newcomer(), "each_task sh -c 'exit $((RANK * 5))'", count=2)
    assert second.wait() == 5
    os.killpg(first.pid, 15)  # as the scheduler does after a task has failed
    assert first.wait() == 143


def test_the_scripts_own_signal_handler_runs(newcomer):
    script = "trap 'touch saved; exit 3' USR1\neach_task true\ntouch waits\nsleep 300 & wait"
    tasks = start(user := newcomer(), script, count=2)
    until((user.folder / "waits").exists)
    for task in tasks:
        os.killpg(task.pid, 10)
    assert [task.wait() for task in tasks] == [3, 0]
    assert (user.folder / "saved").exists()


@pytest.mark.exhaustive
def test_it_works_on_kubernetes(kubernetes, plain):
    script = "echo once >>log; each_task sh -c 'echo $RANK >$RANK'; cat log 0 1"
    user = plain(f"shell: true\ncommand: {json.dumps(script)}")
    printed = user("submit", "--site", "mini-kubernetes", "--tasks-per-node=2", "--wait").stdout
    assert printed == "once\n0\n1\n"
