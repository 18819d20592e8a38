"""`packjob bisect` on projects with planted faults."""

import json
import signal

import pytest

from tests import archives, repositories, servers
from tests.integration.user import on, until

TOYS = [f"toy{n}" for n in range(9)]
# The sixth upgrade is the bad one. The third needs the eighth, so some mixtures do not resolve.
WHEELS = {
    f"{name}-{version}-py3-none-any.whl": archives.wheel(
        name,
        {f"{name}.py": f"SCALE = {0 if (name, version) == ('toy5', '2.0') else 1}"},
        version,
        requires=["toy7>=2"] if (name, version) == ("toy2", "2.0") else [],
    )
    for name in TOYS
    for version in ("1.0", "2.0")
}
TRAIN = "".join(f"import {name}\nprint(1 / {name}.SCALE)\n" for name in TOYS)
SCORE = """
import json, os, sys
import model
score = model.score(float(sys.argv[2]), os.environ["MODE"])
json.dump({"val": {"acc": score}}, open("metrics.json", "w"))
"""
SETTINGS = """
vars: {lr: 0.1, seed: 1}
command: train.py --lr {{lr}} --seed {{seed}} --out {{run}}-{{commit}}
env: {MODE: plain}
"""


def causes(user, *flags):
    found = json.loads(user("bisect", "good", "latest", "--json", *flags).stdout)
    return [tuple(cause.values()) for cause in found["causes"]], found


def commit(user, files):
    repositories.commit(user.folder, files)
    return repositories.git(user.folder, "rev-parse", "HEAD")


def model(score):
    return {"model.py": f"def score(lr, mode):\n    return {score}\n"}


@on("local", others=["slurm", "htcondor", "kubernetes"])
def test_one_bad_upgrade_is_found_among_eight_harmless_ones_and_twenty_commits(plain, submit):
    user = plain("resources: {memory: 256M}")
    with servers.files(repositories.index(WHEELS)) as server:

        def pins(version):
            lines = [f"--index-url {server.url}/simple", *(f"{it}=={version}" for it in TOYS)]
            return {"requirements.txt": "\n".join(lines)}

        commit(user, {"train.py": TRAIN} | pins("1.0"))
        user(*submit, "--label", "good", "--wait")
        for number in range(20):
            commit(user, {"train.py": f"{TRAIN}print({number})"} | pins(f"{1 + (number > 9)}.0"))
        user(*submit, "--wait", code=1)
        latest = user.latest.resolve()

        interrupted = user.start("bisect", "good", "latest")
        until(lambda: len(list(user.folder.glob("packjob-runs/bisect-*/*/2*/run.json"))) > 2)
        interrupted.send_signal(signal.SIGINT)
        assert "The same command continues" in interrupted.communicate()[1]
        ends = sorted(path.name for path in user.folder.glob("packjob-runs/bisect-*/*/2*"))[:2]
        named, found = causes(user)

    assert named == [("packages", "toy5 (pypi)", "1.0", "2.0")]
    assert found["differences"] == 29
    assert sorted(each["run"] for each in found["mixtures"][:2]) == ends
    skipped = {each["detail"] for each in found["mixtures"] if each["verdict"] == "skipped"}
    assert skipped == {"toy2 2.0 needs toy7>=2, not 1.0"}
    assert user.latest.resolve() == latest
    assert "has a bisection" in user("rm", "good", code=2).stderr
    (home,) = user.folder.glob("packjob-runs/bisect-*")
    user("rm", "good", "--force")
    user("bisect", *home.name.split("-")[1:], "--reset")
    assert not list(user.folder.glob("packjob-runs/bisect-*"))


@pytest.mark.exhaustive
def test_a_commit_and_a_variable_that_lower_a_metric_together_are_both_named(plain):
    user = plain(SETTINGS)
    commit(user, {"train.py": SCORE} | model("0.95"))
    user("run", "--label", "good")
    commit(user, {"model.py": "this does not parse"})
    before = commit(user, model("0.96"))
    culprit = commit(user, model("0.5 if lr > 0.2 else 0.97"))
    commit(user, {"README": "words"})
    user.write({"notes.txt": "not committed"})
    user("run", "--var", "lr=0.3", "--var", "seed=2", "--env", "MODE=fast", "--memory", "1G")
    status = repositories.git(user.folder, "status", "--porcelain")

    assert "is good too" in user("bisect", "good", "latest", code=2).stderr
    assert '"val.acc"' in user("bisect", "good", "latest", "--good", "val.ac > 1", code=2).stderr
    assert "good run first" in user("bisect", "latest", "good", "--good=val.acc>0.9", code=2).stderr
    assert "Correct the cond" in user("bisect", "good", "latest", "--good=val.acc>9", code=2).stderr
    assert causes(user, "--good", "val.acc > 0.9")[0] == [
        ("job", "git commit", before, culprit),
        ("variables", "lr", "0.1", "0.3"),
    ]
    assert repositories.git(user.folder, "status", "--porcelain") == status


@pytest.mark.exhaustive
def test_without_git_the_file_is_named(plain):
    user = plain().write({"train.py": "import a, b, c", "a.py": "", "b.py": "", "c.py": ""})
    user("run", "--label", "good")
    user.write({"a.py": "x = 1", "b.py": "1 / 0", "c.py": "import d", "d.py": ""})("run", code=1)
    assert [cause[:2] for cause in causes(user)[0]] == [("code", "b.py")]


@pytest.mark.exhaustive
def test_a_good_run_that_does_not_repeat_stops_the_search_until_it_does(plain, tmp_path):
    (data := tmp_path / "value").write_text("1")
    user = plain(f"mounts: [{tmp_path}:/data]")
    user.write(
        {"train.py": "import os; 1 / int(open('/data/value').read()) / int(os.environ['N'])"}
    )
    user("run", "--label", "good", "--env", "N=1")
    user("run", "--env", "N=0", code=1)
    data.write_text("0")
    assert "the good run does not repeat" in user("bisect", "good", "latest", code=1).stderr
    data.write_text("1")
    assert causes(user)[0] == [("variables", "N", "1", "0")]


@pytest.mark.exhaustive
def test_a_package_is_found_although_python_has_changed_too(newcomer):
    user = newcomer().write({"train.py": "import numpy, yaml, six; numpy.float_"})
    pins = "numpy=={}\npyyaml==6.0.2\nsix=={}"
    user.write({".python-version": "3.11", "requirements.txt": pins.format("1.26.4", "1.16.0")})
    user("run", "--label", "good")
    user.write({".python-version": "3.12", "requirements.txt": pins.format("2.0.2", "1.17.0")})
    user("run", code=1)
    assert causes(user)[0] == [("packages", "numpy (pypi)", "1.26.4", "2.0.2")]
