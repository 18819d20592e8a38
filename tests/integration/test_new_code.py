"""`retry --new-code`, and each command that reads a run whose units have different code."""

import json
import shutil
from pathlib import Path

import pytest

from tests.integration.user import on

SWEEP = "command: python main.py {{n}}\nsweep: {n: [1, 2]}\nresources: {memory: 256M}\n"
STEPS = """
resources: {memory: 256M}
steps:
  a: {command: "python main.py {{n}}", sweep: {n: [1, 2]}}
  b: {command: python main.py 0, after: [a]}
"""


def main(version, fails=(), more=""):
    return {
        "main.py": f"import json, sys\n{more}\n"
        f"json.dump({{'version': {version}}}, open('metrics.json', 'w'))\n"
        f"assert int(sys.argv[1]) not in {fails}"
    }


def versions(user, *run):
    return [row["metrics"]["version"] for row in user.rows(*run)]


def fixed(user, submit=("run",)):
    """The unit n=1 is done by the first code, and n=2 by the second."""
    user.write(main(1, fails=(2,)))(*submit, code=1)
    assert "differs in main.py" in user.write(main(2))("retry", "--new-code", "--wait").stderr
    return user


@on("local", others=["slurm", "htcondor", "kubernetes"])
def test_only_what_failed_gets_the_fix_and_a_rerun_gives_each_unit_its_code(plain, submit):
    user = fixed(plain(SWEEP), (*submit, "--wait"))
    rows = user.rows()
    assert [(row["state"], row["metrics"]["version"]) for row in rows] == [("done", 1), ("done", 2)]
    assert rows[0]["code"] != rows[1]["code"]
    assert json.loads((user.latest / "run.json").read_text())["version"] == 2

    user.write(main(3))("rerun", "--wait")
    assert [(row["code"], row["metrics"]) for row in user.rows()] == [
        (row["code"], row["metrics"]) for row in rows
    ]


@pytest.mark.exhaustive
def test_an_export_a_diff_and_a_verification_have_each_units_code(plain, newcomer, tmp_path):
    user = fixed(plain(SWEEP))
    mixed = user.latest.resolve().name
    verdicts = user("verify", mixed).stdout
    assert all(f"code {row['code']}" in verdicts for row in user.rows())

    user("export", "--with-outputs", "-o", tmp_path / "both.tar")
    user("export", "--unit", "n=1", "-o", tmp_path / "old.tar")
    assert versions(user, tmp_path / "both.tar") == [1, 2]
    for name, expected in {"both.tar": [1, 2], "old.tar": [1]}.items():
        (other := newcomer())("rerun", tmp_path / name, "--scheduler=local", "--wait")
        assert versions(other) == expected

    user("run")
    assert user("diff", mixed, "latest").stdout == "code:\n  ~ [n=1] main.py\n"


@pytest.mark.exhaustive
def test_a_table_keeps_an_exports_rows_apart_from_those_of_its_retried_run(plain, tmp_path):
    (user := plain(SWEEP).write(main(1, (2,))))("run", code=1)
    user("export", "--with-outputs", "-o", before := tmp_path / "before.tar")
    user.write(main(2))("retry", "--new-code", "--wait")
    rows = user.rows(before, "latest")
    assert [(row["run"] == before.name, row["state"]) for row in rows] == [
        (True, "done"),
        (True, "failed"),
        (False, "done"),
        (False, "done"),
    ]


@pytest.mark.exhaustive
def test_skip_done_counts_a_unit_only_for_the_code_that_it_had(plain):
    user = fixed(plain(SWEEP))
    mixed = user.latest.resolve().name
    for version, fails, skipped in ((2, (), "n=2"), (1, (2,), "n=1")):
        user.write(main(version, fails))
        user("submit", "--scheduler=local", "--wait", "--skip-done", code=len(fails))
        assert [row["unit"] for row in user.rows() if row["run"] == mixed] == [skipped]


@pytest.mark.exhaustive
def test_a_plain_retry_keeps_each_units_code_also_without_the_cache(plain):
    user = plain(SWEEP).write(main(1, fails=(1, 2)))
    user("run", code=1)
    user.write(main(2, fails=(1, 2)))("retry", "--new-code", "--unit=n=2", "--wait", code=1)
    record = json.loads((user.latest / "run.json").read_text())
    for code in (record, *record["earlier_code"]):
        Path(user.env["PACKJOB_CACHE"], "blobs", code["snapshot"]).unlink()
    user.write(main(3))("retry", "--wait", code=1)
    assert versions(user) == [1, 2]
    assert [unit["attempts"] for unit in user.units().values()] == [2, 3]


@pytest.mark.exhaustive
def test_gc_keeps_the_image_of_each_code(plain, tmp_path):
    user = plain(SWEEP).setting(PACKJOB_CACHE=tmp_path / "cache")
    shutil.copytree(Path(plain().env["PACKJOB_CACHE"], "blobs"), tmp_path / "cache/blobs")
    user.write(main(1, more="if sys.argv[1] == '2': __import__('si' + 'x')"))("run", code=1)
    user.write({"requirements.txt": "six==1.16.0"})("retry", "--new-code", "--wait")
    assert [row.get("packages") for row in user.rows()] == [None, {"six": "1.16.0"}]
    user("gc")
    assert "Building" not in user("rerun", "--wait").stderr


@pytest.mark.exhaustive
@on("local", others=["slurm", "htcondor", "kubernetes"])
def test_a_single_job_goes_on_from_its_checkpoint_and_its_rerun_starts_there(plain, submit):
    user = plain("command: python main.py 1\ncheckpoint: ckpt\nresources: {memory: 256M}")
    saves = "open('ckpt', 'a').write('{}')"
    user.write(main(1, (1,), saves.format("a")))(*submit, "--wait", code=1)
    user.write(main(2, (), saves.format("b")))("retry", "--new-code", "--wait")
    assert user.outputs["ckpt"] == b"ab"
    user.write(main(3))("rerun", "--wait")
    assert (user.outputs["ckpt"], versions(user)) == (b"ab", [2])


@pytest.mark.exhaustive
@on("local", others=["slurm", "htcondor", "kubernetes"])
def test_the_steps_behind_a_failure_get_the_fix_and_are_reused_for_it(plain, submit):
    user = fixed(plain(STEPS), (*submit, "--wait"))
    mixed = user.latest.resolve().name
    assert versions(user) == [1, 2, 2]
    user(*submit, "--wait")
    assert [row["reused_from"] for row in user.rows()] == [None, mixed, mixed]
    user("rerun", mixed, "--wait")
    assert versions(user) == [1, 2, 2]


@pytest.mark.exhaustive
def test_the_user_is_told_what_a_retry_does_not_take(plain):
    user = plain(SWEEP + "inputs: [data]\n").write(main(1, fails=(1, 2)) | {"data": "old"})
    user("run", code=1)
    assert "have not changed" in user("retry", "--new-code", "--wait", code=1).stderr
    settings = user.folder / "packjob.yaml"
    settings.write_text(settings.read_text() + "env: {NEW: x}")
    told = user.write(main(2) | {"data": "new"})("retry", "--new-code", "--wait").stderr
    assert "The input data has changed since. Using the copy that the run had." in told
    assert "packjob.yaml has changed in `env`" in told
    assert versions(user) == [2, 2]
