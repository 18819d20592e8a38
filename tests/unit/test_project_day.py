"""The day and the Python that a project's history calls for."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from packjob import records
from packjob.api.lock import lock
from packjob.build.lock import choices, environment_spec, lockfile, python_versions
from packjob.build.lock.files.requirements import Line
from packjob.build.lock.pypi import old_lines
from packjob.build.lock.pypi.cutoff import Cutoff
from packjob.errors import InputError, PackjobError
from packjob.pins import Lock
from packjob.spec.project import Project
from tests.repositories import commit

CODE, MORE = {"train.py": "a = 1\n" * 30}, {"train.py": "b = 2\n" * 30}
TYPO = {"train.py": "a = 1\n" * 30 + "b = 2\n"}
FIRST = ("2019-05-01", CODE)


@pytest.mark.parametrize(
    ("commits", "edits", "day"),
    [
        ([FIRST, ("2023-01-01", {"README.md": "x\n" * 50})], {}, "2019-05-01"),
        ([FIRST, ("2023-01-01", TYPO)], {}, "2019-05-01"),
        ([FIRST, ("2019-07-01", TYPO)], {}, "2019-07-01"),
        ([FIRST, ("2023-01-01", MORE)], {}, "2023-01-01"),
        ([FIRST, (date.today(), TYPO)], {}, None),
        ([FIRST, (date.today(), {"packjob.yaml": "name: a"})], {}, "2019-05-01"),
        ([FIRST], TYPO, "2019-05-01"),
        ([FIRST], MORE, None),
        ([FIRST], {"packjob.yaml": "command: new.py", "new.py": ""}, None),
        ([FIRST], {"packjob.yaml": "environment: {as_of: today}"}, None),
        ([], CODE, None),
        ([], {"packjob.yaml": "environment: {as_of: 2020-02-29}"}, "2020-02-29"),
    ],
)
def test_the_day_is_that_of_the_last_real_change(write, commits, edits, day):
    for when, files in commits:
        commit(write({}), files, when)
    (spec,) = environment_spec.of_project(Project.load(write(edits)))
    assert choices.of(spec, None, upgrade=False).as_of == (day and date.fromisoformat(day))


def test_a_wrong_day_is_refused(write):
    with pytest.raises(InputError, match=r"as_of: .*Write one like 2021-03-10"):
        environment_spec.of_project(
            Project.load(write({"packjob.yaml": "environment: {as_of: 2021}"}))
        )


@pytest.mark.parametrize(
    ("day", "named", "least", "first"),
    [
        ("2017-03-01", None, 0, [6, 7, 8]),
        ("2021-03-10", None, 0, [8, 7, 6, 9]),
        ("2021-03-10", 7, 0, [7, 6, 8]),
        ("2020-06-01", None, 8, [8, 9]),
        ("2026-06-01", None, 0, [12, 11]),
    ],
)
def test_the_python_of_the_day_comes_first(day, named, least, first):
    every = python_versions.allowed(None)
    ordered = python_versions.for_project(every, date.fromisoformat(day), named, least)
    assert [python_versions.minor_of(patches[0]) for patches in ordered][: len(first)] == first


def test_a_package_gets_ever_later_days_until_it_has_no_limit():
    cutoff, days = Cutoff(date(2020, 6, 1)), []
    while day := cutoff.of("a"):
        days.append(day)
        cutoff = cutoff.extended(["a"])
    assert days[:3] == [date(2020, 6, 1), date(2020, 9, 29), date(2021, 1, 27)]
    assert cutoff.of("b") == date(2020, 6, 1)


def test_a_line_is_loosened_step_by_step():
    line = Line("r.txt", "torch[x]==1.7.1+cu110 ; os_name == 'posix'")
    steps = [each.text.partition(";") for each in old_lines.loosened(line)]
    assert [step[0] for step in steps] == ["torch[x]==1.7.1", "torch[x]==1.7.*", "torch[x]"]
    assert {step[2] for step in steps} == {" os_name == 'posix'"}


def test_a_released_lock_is_not_made_stale_by_a_file_that_it_did_not_read(write):
    (entry,) = lockfile.read(Path(__file__).parents[1] / "formats/0.1.0/project")
    entry = replace(entry, inputs={}, inputs_sha256=records.fingerprint({}))
    project = write({"conda_env.yml": "dependencies:\n- python=3.10"})
    records.write(project / "packjob.lock", Lock([entry]), 1)
    assert lock(project, check=True) == [entry]
    records.write(project / "packjob.lock", Lock([replace(entry, layer_format=2)]), 1)
    with pytest.raises(PackjobError, match="added python=3"):
        lock(project, check=True)
