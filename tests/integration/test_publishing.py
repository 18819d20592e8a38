"""An export with outputs: what it holds, who reads it, and what a rerun says of it."""

import hashlib
import io
import json
import tarfile

import pytest

from tests.integration.barrier import WAIT
from tests.integration.test_rerun import INDEX, members
from tests.integration.user import on

SECRET = "swordfish-123456"
KEYS = """
command: python main.py {{n}}
sweep: {n: [1, 2]}
resources: {memory: 256M}
metrics: {loss: 'loss (\\S+)'}
secrets: [LOGIN]
"""
MAIN = """
import json, os, random, sys
n = int(sys.argv[1])
print('loss', 4 * n); print('loss', n); print(os.environ.get('LOGIN'))
open('model', 'w').write(f'weights {n}')
open('debug.log', 'w').write(os.environ.get('LOGIN', ''))
json.dump({'odd': 'nan', 'noise': random.random() if n == 2 else 0}, open('metrics.json', 'w'))
"""
EXPORT = ("export", "--with-outputs", "--exclude", "*.log", "-o")
RERUN = ("--scheduler", "local", "--wait")


@pytest.fixture(scope="module")
def author(plain):
    user = plain(KEYS).write({"main.py": MAIN}).setting(LOGIN=SECRET)
    user("run")
    user(*EXPORT, "paper.tar")
    return user


@pytest.fixture
def paper(author):
    return author.folder / "paper.tar"


def test_an_export_has_the_outputs_and_the_table_and_no_secret(author, paper, newcomer):
    held = members(paper)
    assert (held["units/n=2/outputs/model"], "units/n=2/outputs/debug.log" in held) == (
        b"weights 2",
        False,
    )
    assert SECRET.encode() not in paper.read_bytes()
    assert newcomer().rows(paper) == [row | {"run": paper.name} for row in author.rows()]
    refused = author("export", "--with-outputs", "-o", "leak.tar", code=2).stderr
    assert "a secret, in units/n=1/outputs/debug.log" in refused
    assert not (author.folder / "leak.tar").exists()


def test_a_rerun_says_which_metrics_came_out_otherwise(paper, newcomer):
    reply = (reader := newcomer())("rerun", paper, *RERUN, "--json")
    assert "The metrics differ from paper.tar in 1 of 6 values.\n  [n=2] noise: 0." in reply.stderr
    assert json.loads(reply.stdout)["same_metrics"] is False
    changes = json.loads(reader("diff", paper, "latest", "--json").stdout)["changes"]
    assert [(each["section"], each["name"], each["within"]) for each in changes] == [
        ("metrics", "noise", "n=2"),
        ("outputs", "outputs/metrics.json", "n=2"),
    ]


@pytest.mark.exhaustive
@on("local", others=["slurm", "htcondor", "kubernetes"])
def test_outputs_are_fetched_for_an_export_and_a_rerun_finds_the_same(plain, newcomer, submit):
    user = plain(KEYS).write({"main.py": MAIN}).setting(LOGIN=SECRET)
    user(*submit, "--sweep", "n=1", "--repeat", "2")
    user("status", "--watch")
    user(*EXPORT, path := user.folder / "paper.tar")
    assert members(path)["repeat-1/outputs/model"] == b"weights 1"
    user("diff", path, "latest", "--exit-code")
    told = (reader := newcomer())("rerun", path, *submit[1:], "--wait").stderr
    assert "The metrics are the same as in paper.tar: 6 values compared." in told
    assert "are the same" in reader("results").stderr


@pytest.mark.exhaustive
def test_an_export_is_the_same_each_time_and_has_curves_and_a_page(author, paper, newcomer):
    author(*EXPORT, "again.tar")
    assert (author.folder / "again.tar").read_bytes() == paper.read_bytes()
    shown = (reader := newcomer())("results", paper, "--curves=loss", "--unit=n=2", "--json").stdout
    assert [curve["values"] for curve in json.loads(shown)["curves"]] == [[8, 2]]
    reader("results", paper, "--html", "page.html")
    assert "paper.tar" in (reader.folder / "page.html").read_text()


@pytest.mark.exhaustive
def test_what_cannot_be_published_or_read_is_refused(author, newcomer):
    assert "LOGIN, which is not set" in author.setting(LOGIN="")(*EXPORT, "x.tar", code=2).stderr
    assert "Add --with-outputs" in author("export", "--exclude=a", "-o", "x.tar", code=2).stderr
    author("export", "-o", bare := author.folder / "bare.tar")
    assert "without --with-outputs" in newcomer()("results", bare, code=2).stderr
    assert "No difference" in author("diff", bare, "latest").stdout
    assert "no such file" in author("results", "missing.tar", code=2).stderr
    assert "not an export" in author("results", "main.py", code=2).stderr


@pytest.mark.exhaustive
def test_a_running_job_is_not_published_and_a_link_is_not_followed(plain, barrier):
    user = plain(barrier.keys)
    user("submit", "--scheduler=local", "sh", "-c", f"echo 1 > a; {WAIT}")
    assert "has not ended" in user(*EXPORT, "x.tar", code=2).stderr
    barrier.open()
    user.reaches("done")
    (user.latest / "outputs/link").symlink_to(user.folder / "packjob.yaml")
    told = user(*EXPORT, "x.tar").stderr
    assert "leaves out outputs/link" in told
    assert "has changed since the job wrote it" in told
    assert [name for name in members(user.folder / "x.tar") if "outputs" in name] == ["outputs/a"]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"unit": "other"}, "its results are not those of its units"),
        ({"state": "fine"}, "results.json: results.0.state"),
        ({"metrics": {"loss": []}}, "results.json: results.0.metrics"),
    ],
)
def test_wrong_results_are_refused_even_under_a_fitting_index(paper, newcomer, change, told):
    files, reader = members(paper), newcomer()
    index, results = (json.loads(files[name]) for name in (INDEX, "results.json"))
    results["results"][0] |= change
    files["results.json"] = text = json.dumps(results).encode()
    index["files"]["results.json"] = {"sha256": hashlib.sha256(text).hexdigest(), "size": len(text)}
    files[INDEX] = json.dumps(index).encode()
    with (path := reader.folder / "changed.tar").open("wb") as file:
        tar = tarfile.open(fileobj=file, mode="w")  # noqa: SIM115 (closing it would pad the end)
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(member, io.BytesIO(content))
        file.write(bytes(1024))
    assert told in reader("results", path, code=2).stderr
