"""What git tells a job about its commit."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest

from packjob import records
from packjob.agent import selection
from packjob.agent.protocol import CODE, LIBRARIES, WORK
from packjob.agent.storage import outputs, repository, workspace
from packjob.agent.task import Archive, Task
from packjob.store import snapshot
from packjob.submission import checkouts
from tests.repositories import commit, git

TASK = Task("unit", 1, [], {}, [], None, [], 64, None, 1)
QUESTIONS = [
    *("rev-parse HEAD", "rev-parse --short HEAD", "rev-parse --abbrev-ref HEAD", "branch"),
    *("describe --always", "describe --tags --always --long --dirty", "status --porcelain -uall"),
    *(
        "log -1 --format=%H,%an,%ad,%ct,%s",
        "diff --name-status HEAD",
        "diff-index --name-only HEAD",
    ),
]


@pytest.fixture
def project(tmp_path):
    commit(top := tmp_path / "repo", {"a.py": "first\n", "old.txt": "earlier text"})
    git(top, "tag", "-am", "Release", "v1.0")
    (top / "old.txt").unlink()
    commit(top, {'src/b c\n"é.py': "b\r\n", "gone.py": "removed text"})
    git(top, "tag", "nightly")
    commit(top, {"a.py": "committed text\n"})
    return top


@pytest.fixture
def start(cache, tmp_path):
    """Gives the working folder of a job that was submitted from a folder."""

    def start(project, inputs=()):
        taken = snapshot.take(cache, project, inputs)
        shutil.copy(cache.path(taken.code.sha256), tmp_path / CODE)
        sent = replace(TASK, archives=[Archive(CODE, taken.code.sha256, "the snapshot")])
        sent = replace(sent, checkout=checkouts.describe(project, taken.changes))
        (tmp_path / "task.json").write_text(records.dumps(sent))
        task = Task.load(tmp_path / "task.json", None)
        workspace.make(task, tmp_path, scratch := tmp_path / "scratch")
        for name in inputs:
            shutil.copytree(project / name, scratch / WORK / name)
        repository.make(task.checkout, scratch, [*inputs, LIBRARIES])
        return scratch / WORK

    return start


def answers(folder):
    return {question: git(folder, *question.split()) for question in QUESTIONS}


def test_git_answers_as_in_the_users_clean_checkout(project, start):
    work = start(project)
    assert answers(work) == answers(project)
    assert git(work, "describe").startswith("v1.0-2-g")
    (work / "a.py").write_text("by the job\n")
    assert git(work, "diff").endswith("-committed text\n+by the job")


def test_git_names_the_changed_files_and_gets_no_other_content(project, start, tmp_path):
    git(project, "remote", "add", "origin", "https://me:word@example.org/private")
    git(
        project, "commit", "--allow-empty", "-qm", "Merge branch 'x' of example.org:private\n\nBody"
    )
    for name in ("a.py", "new.py", "staged.py"):
        (project / name).write_text("edited")
    (project / "gone.py").unlink()
    git(project, "add", "staged.py")
    found, wanted = answers(work := start(project)), answers(project)
    assert found == {k: v.replace("example.org:private", "[address]") for k, v in wanted.items()}
    dump = ["git", "-C", work, "cat-file", "--batch-all-objects", "--batch"]
    sent = subprocess.check_output(dump).decode("latin-1") + (work / ".git/config").read_text()
    sent += (tmp_path / "task.json").read_text()
    assert not [t for t in ("example.org", " text", "old.txt", "Body") if t in sent]


def test_a_detached_tagged_commit_in_a_subfolder_of_a_sha256_repository(tmp_path, start):
    git(tmp_path, "init", "-q", "--object-format=sha256", "repo")
    commit(top := tmp_path / "repo", {"sub/a.py": ""})
    git(top, "tag", "-am", "Release", "v2.0")
    git(top, "checkout", "-q", "--detach")
    found, wanted = answers(start(top / "sub")), answers(top)
    assert found | {"branch": ""} == wanted | {"branch": ""}
    assert found["describe --always"] == "v2.0"


def test_inputs_leave_the_tree_clean_and_the_repository_is_no_output(project, start, tmp_path):
    commit(project, {"data [1]/tracked": ""})
    work = start(project, ["data [1]"])
    before = outputs.scan(tmp_path / "scratch")
    assert git(work, "status", "--porcelain") == ""
    git(work, "commit", "--allow-empty", "-qm", "By the job")
    assert outputs.scan(tmp_path / "scratch") == before
    assert selection.output_name(f"{repository.FOLDER}/HEAD") is None


def test_a_library_does_not_get_the_projects_commit(project, start, tmp_path):
    work = start(project)
    (work / ".git").unlink()
    (library := work / LIBRARIES / "lib").mkdir(parents=True)
    repository.make(Task.load(tmp_path / "task.json", None).checkout, tmp_path / "scratch", [])
    with pytest.raises(subprocess.CalledProcessError):
        git(library, "rev-parse", "HEAD")


def test_a_subject_with_a_token_is_withheld(project, start, tmp_path):
    git(project, "commit", "--allow-empty", "-qm", "Use HF_TOKEN=hf_" + "aB3" * 12)
    start(project)
    assert json.loads((tmp_path / "task.json").read_text())["checkout"]["subject"] == "[withheld]"


def test_a_damaged_record_costs_only_the_repository(project, cache, tmp_path, capsys):
    checkout = checkouts.describe(project, snapshot.take(cache, project, []).changes)
    (work := tmp_path / "scratch" / WORK).mkdir(parents=True)
    repository.make(replace(checkout, branch="a/../b"), tmp_path / "scratch", [])
    assert list(work.iterdir()) == []
    assert "branch is not valid" in capsys.readouterr().err
