"""Where sh has to do outside the image what Python does elsewhere, both pass the same test."""

import os
import socket
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

import packjob
from packjob.agent import repeat_loop, restarts, task
from packjob.agent.protocol import AGENT_FAILED
from packjob.agent.records import Exit
from packjob.agent.storage import outputs

SOURCE = Path(packjob.__file__).parent
BATCH, RESULTS = SOURCE / "backends/batch", SOURCE / "agent/scripts/results.sh"
BOTH = pytest.mark.parametrize("language", ["sh", "python"])
# Stands in for enter.sh and the agent. The step that FAIL names fails.
AGENT = """
echo "$1$PACKJOB_REPEAT" >>calls
if [ "$1$PACKJOB_REPEAT" = "$FAIL" ]; then touch failed; exit 1; fi
case $1 in
    open) touch scratch/notes/before ;;
    close)
        rm -f scratch/notes/before
        if [ -e failed ] || [ "$PACKJOB_REPEAT" = 1 ]; then
            touch scratch/results/exit.json exit.json
        fi
        ;;
esac
"""


def sh(folder, *words, **env):
    command, env = ["sh", *map(str, words)], os.environ | env
    return subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True)


@BOTH
@pytest.mark.parametrize(
    ("failing", "expected"),
    [
        ("", "open0 run0 close0 open1 run1 close1"),
        ("run0", "open0 run0 close0"),
        ("open1", "open0 run0 close0 open1 close1"),
    ],
)
def test_each_repeat_is_opened_run_and_closed_until_there_is_a_record(
    write, language, failing, expected
):
    enter = "submitted/enter.sh"
    folder = write({enter: AGENT, "scratch/notes/x": "", "scratch/results/x": ""})

    def step(verb, env):
        sh(folder, enter, verb, FAIL=failing, **env)

    if language == "sh":
        sh(
            folder,
            BATCH / "repeat.sh",
            3,
            "sh",
            BATCH / "group.sh",
            "sh",
            enter,
            "run",
            FAIL=failing,
        )
    else:
        repeat_loop.run_repeats(3, folder / "scratch", step, lambda: False)
    assert (folder / "calls").read_text().split() == expected.split()


@BOTH
def test_a_unit_is_found_by_its_position(write, language):
    names = ["lr=0.1", "lr=0.1,seed=2", "é+x"]
    folder = write({"part/units.tsv": "".join(f'{name}\t{{"a": "b c"}}\n' for name in names)})

    def found(index):
        if language == "python":
            return task.unit_at(folder / "part/task.json", index)
        script = '. "$0"; printf %s "$PACKJOB_UNIT" >&3'
        words = [BATCH / "unit.sh", "part", "units", "../../part", index + 1]
        return sh(folder, "-c", f"exec 3>&1; {script}", *words).stdout

    assert list(map(found, range(3))) == names


@BOTH
def test_starts_are_counted_for_each_job(write, language):
    folder = write({"submitted/resume.sh": ""})

    def earlier(job):
        if language == "python":
            return restarts.count_start(folder / "starts", job)
        script = SOURCE / "backends/lsf/start.sh"
        return int(sh(folder, script, 0, 1, "printenv", "PACKJOB_RESTARTS", LSB_JOBID=job).stdout)

    assert list(map(earlier, ["11", "11", "11", "1", "1"])) == [0, 1, 2, 0, 1]


LEFT = {"scratch/job/x": "", "scratch/.hidden": ""}
MADE = {"outputs/model": "new", "exit.json": "{}"}
GATHERED = {f"scratch/results/{name}": text for name, text in MADE.items()}
UNGATHERED, FETCHED = {"scratch/notes/before": ""}, {"outputs/model": "fetched"}


@BOTH
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (GATHERED | LEFT, MADE),
        (GATHERED | LEFT | UNGATHERED, MADE | LEFT | UNGATHERED),
        (GATHERED | FETCHED, MADE | FETCHED | {"scratch/results/outputs/model": "new"}),
        (LEFT | {"scratch/results/repeat-0/x": ""}, LEFT | {"repeat-0/x": ""}),
    ],
    ids=["whole", "not all gathered", "fetched early", "no record yet"],
)
def test_results_move_up_and_only_what_is_finished_with_is_removed(write, language, before, after):
    folder = write(before)
    if language == "sh":
        assert sh(folder, "-euc", '. "$0"; deliver', RESULTS).returncode == 0
    else:
        outputs.deliver(folder / "scratch", folder)
    files = filter(Path.is_file, folder.rglob("*"))
    assert {str(path.relative_to(folder)): path.read_text() for path in files} == after
    assert (folder / "scratch").exists() == (after != MADE)


@BOTH
def test_the_record_of_a_failed_start_reads_back_whole(tmp_path, language):
    problem, host = 'no "a\\b" at 100%s é', socket.gethostname()
    expected = Exit("lr=1", 3, AGENT_FAILED, problem, host, 0, 0, repeat=4)
    if language == "sh":
        env = {"PACKJOB_UNIT": "lr=1", "PACKJOB_RESTARTS": "1", "PACKJOB_REPEAT": "4"}
        script = 'scratch=. is_in_place=yes attempt=2 unit_json=; . "$0"; fail "$1"'
        assert sh(tmp_path, "-euc", script, RESULTS, problem, **env).returncode == AGENT_FAILED
    else:
        expected.save(tmp_path / "exit.json")
    assert replace(Exit.load(tmp_path / "exit.json"), started=0, ended=0) == expected
    assert f'"version": {Exit.VERSION},' in (tmp_path / "exit.json").read_text()
