"""Labels, tags, tables of several runs, curves, the page and `rm`."""

import json
import os
import posixpath
import re
import shutil
from urllib.parse import unquote

import psutil
import pytest

from packjob.runs.run import Run
from tests.integration.barrier import WAIT
from tests.integration.user import on

TRAIN = "import sys\nfor n in (4, 2, 1): print('loss', n * float(sys.argv[1]))\n"
KEYS = "command: python src/train.py {{lr}}\nvars: {lr: 1}\nmetrics: {loss: 'loss (\\S+)'}"


@pytest.fixture(scope="module")
def _worked(plain):
    user = plain(KEYS).write({"src/train.py": TRAIN})
    user("run", "--label", "v0.1", "--tag", "paper")
    (lock := user.folder / "packjob.lock").write_text(lock.read_text() + "\n")
    user("run", "--tag", "paper", "--sweep", "lr=1,nan")
    user.write({"src/train.py": TRAIN + "# edited"}).at(user.folder / "src")("run", "train.py", "3")
    return user


@pytest.fixture
def worked(_worked, newcomer):
    """A copy of a project with three runs. The last has other code, and began in a subfolder."""
    shutil.copytree(_worked.folder, (user := newcomer()).folder, symlinks=True, dirs_exist_ok=True)
    return user


def test_a_label_stands_for_its_run_from_any_folder_and_is_not_given_twice(worked):
    below = worked.at(worked.folder / "src")
    assert below("logs", "v0.1").stdout == "loss 4.0\nloss 2.0\nloss 1.0\n"
    assert "~ src/train.py" in below("diff", "v0.1", "latest").stdout
    runs = json.loads(below("status", "--tag", "paper", "--json").stdout)["runs"]
    assert [(run["label"], run["tags"]) for run in runs] == [("v0.1", ["paper"]), (None, ["paper"])]
    assert "Go to .. first" in below("run", "src/train.py", code=2).stderr
    assert "compares only plain with lr=1" in below("diff", "v0.1", runs[1]["run"]).stderr
    assert 'has the label "v0.1" already' in below("rerun", "v0.1", "--label=v0.1", code=2).stderr


def test_a_table_of_runs_has_columns_for_what_differs_and_follows_edits(worked):
    header = worked("results", "--tag", "paper").stdout.split("\n")[0].split()
    assert header == ["unit", "run", "label", "lr", "repeat", "state", "seconds", "loss"]
    rows = worked.rows("--all", "--sort", "-loss")
    assert [row["metrics"]["loss"] for row in rows] == [3, 1, 1, "nan"]
    assert (rows[0]["code"] != rows[1]["code"], rows[1]["command"]) == (
        True,
        "python src/train.py 1",
    )

    (worked.latest / "stdout").write_text("loss 9.0\n")
    assert worked.rows("latest", "v0.1")[0]["metrics"] == {"loss": 9}


def test_curves_have_every_value_on_one_scale(worked):
    lines = worked("results", "--all", "--curves", "loss", "--plot", "loss.svg").stdout.splitlines()
    assert [line.split()[-1] for line in lines] == ["loss", "▃▂▁", "▃▂▁", "!!!", "█▄▂"]
    assert "v0.1" in (worked.folder / "loss.svg").read_text()


@pytest.mark.exhaustive
def test_a_table_shows_other_versions_and_leaves_out_a_damaged_run(worked):
    worked.write({"requirements.txt": "six==1.16.0"})("run")
    (min(worked.latest.parent.glob("2*")) / "run.json").write_text("{")
    done = worked("results", "--all", "--json")
    packages = [row.get("packages") for row in json.loads(done.stdout)["rows"]]
    assert (packages, "is left out" in done.stderr) == ([None] * 3 + [{"six": "1.16.0"}], True)


@on("slurm", others=["local", "htcondor", "kubernetes", "box"])
def test_rm_refuses_a_live_or_unfetched_run_and_then_removes_both_folders(plain, submit, barrier):
    user = plain("resources: {memory: 256M}\n" + barrier.keys)
    script = f"echo loss 5; {WAIT}; echo x >model"
    user(*submit, "--label", "old", "sh", "-c", script)
    user.awaits("loss 5")
    curves = user("results", "--json", "--curves=loss", r"--metric=loss=loss (\S+)").stdout
    assert json.loads(curves)["curves"][0]["values"] == [5]
    assert "has not ended" in user("rm", "old", code=2).stderr
    barrier.open()
    user.reaches("done")
    if "local" not in submit:
        assert "never fetched" in user("rm", "old", code=2).stderr
    user("fetch")
    run = Run(user.latest.resolve())
    assert run.transport.run(run.site_folder, ["true"]).code == 0
    user("rm", "old")
    assert [path.name for path in user.latest.parent.iterdir()] == [".gitignore"]
    assert run.transport.run(posixpath.dirname(run.site_folder), ["ls", run.path.name]).code


@pytest.mark.exhaustive
def test_rm_keeps_a_run_that_another_reuses_and_force_cancels(plain):
    user = plain("steps: {a: {command: touch x}}")
    user("run", "--label", "first")
    user("run", "--label", "second")
    user("submit", "--scheduler", "local", "--label", "busy", "sleep", "300")
    user("run", "--label", "other", "true")
    assert "has not ended" in user("rm", "second", "busy", "other", code=2).stderr
    assert [run["label"] for run in json.loads(user("status", "-a", "--json").stdout)["runs"]] == [
        "first",
        "busy",
    ]
    user("rm", "--force", "busy")
    user("run", "--label", "second")
    assert "reuses" in user("rm", "first", code=2).stderr
    user("rm", "first", "second")
    user("submit", "--scheduler", "local", "sleep", seconds := f"600.{os.getpid()}")
    user.reaches("running")
    user("rm", "--force", "latest")
    assert ["sleep", seconds] not in (it.info["cmdline"] for it in psutil.process_iter(["cmdline"]))


def test_a_page_replaces_only_a_page_and_holds_no_token(worked):
    for _ in range(2):
        worked("results", "--all", "--html", "page.html")
    assert worked.lock[0]["python"]["version"] in (worked.folder / "page.html").read_text()
    assert "did not write it" in worked("results", "--html", "packjob.yaml", code=2).stderr
    (worked.latest / "stderr").write_text("hf_" + "aB3" * 12)
    assert "stderr of run" in worked("results", "--html", "other.html", code=2).stderr
    assert not (worked.folder / "other.html").exists()


def test_a_page_has_no_logs_of_a_job_with_secrets_and_is_not_code(plain):
    user = plain("secrets: [KEY]").setting(KEY="made-up-4711")
    user("run", "printenv", "KEY")
    user.setting(KEY="")("results", "--html", "page.html")
    assert "made-up-4711" not in (user.folder / "page.html").read_text()
    assert "page.html" not in user("run", "ls").stdout


def test_a_reused_step_keeps_the_secrets_of_the_run_that_did_it(plain):
    steps = "steps: {a: {command: sh -c 'printenv KEY | tee log'}, b: {command: echo B}}\n"
    (user := plain(f"{steps}secrets: [KEY]").setting(KEY="made-up-4711"))("run")
    file = user.folder / "packjob.yaml"
    file.write_text(file.read_text().replace("secrets: [KEY]", "").replace("echo B", "echo C"))
    user("run")
    assert (user.latest / "units/a").is_symlink()
    user("results", "--html", "page.html")
    assert "made-up-4711" not in (user.folder / "page.html").read_text()
    refused = user("export", "--with-outputs", "-o", "run.tar", code=2).stderr
    assert "a secret, in units/a/outputs/log" in refused


@pytest.mark.exhaustive
def test_a_browser_sorts_the_page_and_shows_hostile_text_as_text(plain, tmp_path):
    hostile = "</pre></title></svg><img src=x onerror=alert(1)><script>alert(1)</script>"
    user = plain(f"metrics: {json.dumps({hostile: 'loss (.*)'})}")
    script = 'echo "$0"; echo loss 1; echo loss $1'
    flags = [f"--var=text={hostile}", "--sweep=n=9,10,nan,2"]
    user("run", *flags, "sh", "-c", script, "{{text}}", "{{n}}")
    user("results", "--html", tmp_path / "page.html")
    (tmp_path / "reader.html").write_text("""<iframe src=page.html onload="
        const page = this.contentDocument, all = (what) => [...page.querySelectorAll(what)];
        for (const _ of [1, 2]) all('#results button').at(-1).click();
        const texts = (what) => all(what).map((each) => each.textContent);
        const seen = [texts('#results td:last-child'), texts('h2'), texts('pre').at(-1)];
        document.title = encodeURIComponent(JSON.stringify(
            [...seen, all('img, script').length, all('path').length]));
    "></iframe>""")
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--dump-dom"]
    flags += [f"--user-data-dir={tmp_path}/profile", "--disable-background-networking"]
    dom = user.running("chromium")(*flags, (tmp_path / "reader.html").as_uri()).stdout
    seen = json.loads(unquote(re.search("<title>(.*)</title>", dom)[1]))
    assert seen == [
        ["10", "9", "2", "nan"],
        [hostile, "Runs"],
        f"{hostile}\nloss 1\nloss 2\n",
        1,
        4,
    ]
