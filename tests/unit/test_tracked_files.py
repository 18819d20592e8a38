"""What git tracks and ignores, and whether a snapshot is its commit."""

import shutil

import pytest

from packjob import git as asking
from packjob.build.archives import unpack
from packjob.errors import InputError
from packjob.store import snapshot
from tests.repositories import git
from tests.unit.test_snapshot import names


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def committed(folder, files):
    """Commits the files, whatever ignores them."""
    git(put(folder, files), "init", "-q")
    git(folder, "add", "-f", *files)
    git(folder, "commit", "-qm", "Change")
    return folder


def empty(*files):
    return dict.fromkeys(files, "")


@pytest.fixture
def repository(tmp_path):
    return committed(tmp_path / "repo", {".gitignore": "*.json\n", "a.json": "1", "b.py": "\n"})


@pytest.fixture
def is_dirty(cache):
    return lambda folder, *apart: snapshot.take(cache, folder, apart).is_dirty


@pytest.mark.parametrize("folder", ["ignored/deep", "venv", "cached", "__pycache__"])
def test_only_the_tracked_files_of_a_folder_that_is_left_out_are_sent(tmp_path, folder):
    top = committed(tmp_path / "repo", {".gitignore": "ignored/", f"{folder}/kept": ""})
    put(top, empty("venv/pyvenv.cfg", "cached/CACHEDIR.TAG", f"{folder}/other"))
    assert names(top) == [".gitignore", f"{folder}/kept"]


def test_tracked_files_are_found_in_a_subfolder_a_worktree_and_a_submodule(repository, tmp_path):
    committed(repository, empty("exp/c.json"))
    git(repository, "worktree", "add", "-q", str(tree := tmp_path / "tree"))
    outer = committed(tmp_path / "outer", {".gitignore": "vendor/"})
    git(outer, "submodule", "-q", "add", "-f", str(repository), "vendor/lib")
    assert names(repository / "exp") == names(tree / "exp") == ["c.json"]
    assert {"vendor/lib/a.json", "vendor/lib/exp/c.json"} < {*names(outer)}
    assert "vendor/lib/.git" not in names(outer)


def test_packjobignore_inputs_and_secrets_beat_tracking(repository, reported, is_dirty):
    files = empty("big/x", "data/y", "sub/kaggle.json", "packjob-runs/z", ".env.example")
    committed(repository, files | {".packjobignore": "big/\n.*ignore\nb.py"})
    assert names(repository, ["data"]) == [".env.example", "a.json"]
    assert "sub/kaggle.json may hold a secret" in reported.readouterr().err
    assert is_dirty(put(repository, {"big/x": "edit", "packjob-runs/new": ""}), "data") is False


def test_the_variables_of_a_hook_do_not_mislead(repository, tmp_path, monkeypatch):
    other, commit = committed(tmp_path / "other", empty("x")), asking.commit(repository)
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    monkeypatch.setenv("GIT_WORK_TREE", str(other))
    assert "a.json" in names(repository)
    assert asking.commit(repository) == commit


def test_a_snapshot_changes_nothing_in_the_repository(repository, is_dirty):
    def state():
        return {path: path.stat().st_mtime_ns for path in (repository / ".git").rglob("*")}

    before = state()
    assert is_dirty(put(repository, {"a.json": "1", "b.py": "edited"}))
    assert state() == before


def test_a_repository_that_git_refuses_is_refused(repository, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(InputError, match=r"(?s)cannot read the repository.*safe\.directory"):
        names(repository)


def test_without_git_only_a_repository_is_refused(repository, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="Install git"):
        names(repository)
    put(tmp_path, {"gitconfig": f'[core]\n\texcludesFile = "{tmp_path}/mine"', "mine": "notes"})
    assert names(put(tmp_path / "plain", empty("a.py", "notes"))) == ["a.py"]


@pytest.mark.parametrize("is_repository", [True, False])
@pytest.mark.parametrize("file", ["settings/git/ignore", "named"])
def test_what_the_user_ignores_everywhere_stays_home(tmp_path, file, is_repository):
    setting = f"[core]\nexcludesFile = {tmp_path}/named" if file == "named" else ""
    put(tmp_path, {"gitconfig": setting, file: "*.md\n.*ignore\nprivate/"})
    folder = put(tmp_path / "p", empty("a.md", "b.md", "x/private/c") | {".gitignore": "!b.md"})
    if is_repository:
        git(folder, "init", "-q")
    assert names(folder) == ["b.md"]


def test_a_worktree_follows_the_exclude_file_of_its_repository(repository, tmp_path):
    git(repository, "worktree", "add", "-q", str(tree := tmp_path / "tree"))
    put(repository, {".git/info/exclude": "notes"})
    assert "notes" not in names(put(tree, empty("notes")))


@pytest.mark.parametrize("pattern", ["*", "scratch/"])
def test_a_project_in_an_ignored_folder_keeps_its_code(repository, tmp_path, pattern):
    put(tmp_path, {"settings/git/ignore": "notes", "repo/.git/info/exclude": f"{pattern}\nmine"})
    assert names(put(repository / "scratch/p", empty("a.py", "notes", "mine"))) == ["a.py"]


def test_a_copied_worktree_is_a_plain_folder(tmp_path):
    put(tmp_path, {"gitconfig": f"[core]\nexcludesFile = {tmp_path}/mine", "mine": "notes"})
    folder = put(tmp_path / "p", empty("a.py", "notes") | {".git": f"gitdir: {tmp_path}/gone"})
    assert names(folder) == ["a.py"]


def test_an_unpacked_snapshot_gives_the_same_files_again(repository, cache, tmp_path):
    code = snapshot.code(cache, repository, [])
    put(tmp_path, {"settings/git/ignore": "*.py"})
    unpack.extract_snapshot(cache.read(code), tmp_path / "thawed")
    assert snapshot.code(cache, tmp_path / "thawed", []) == code


@pytest.mark.parametrize(
    "change",
    [
        lambda top: put(top, {"new.py": ""}),
        lambda top: put(top, {"a.json": "2"}),
        lambda top: (top / "b.py").unlink(),
        lambda top: (top / "b.py").chmod(0o755),
        lambda top: git(top, "rm", "-q", "--cached", "a.json"),
        lambda top: git(put(top, {"b.py": "x"}), "update-index", "--assume-unchanged", "b.py"),
    ],
)
def test_any_difference_from_the_commit_is_dirty(repository, is_dirty, change):
    assert is_dirty(put(repository, empty("ignored.json", "packjob-runs/x"))) is False
    change(repository)
    assert is_dirty(repository) is True


def test_converted_line_ends_links_and_edits_elsewhere_are_clean(repository, is_dirty):
    committed(repository, {"exp/.gitattributes": "*.bat text eol=crlf", "exp/a.bat": "a\r\n"})
    (repository / "exp/link").symlink_to("a.bat")
    git(repository, "add", "exp/link")
    git(repository, "commit", "-qm", "Link")
    assert is_dirty(put(repository, {"b.py": "edited"}) / "exp") is False


def test_a_submodule_is_compared_with_its_recorded_commit(repository, tmp_path, is_dirty):
    outer = committed(tmp_path / "outer", empty("x"))
    git(outer, "submodule", "-q", "add", str(repository), "lib")
    git(outer, "commit", "-qm", "Add")
    assert is_dirty(outer) is False
    committed(outer / "lib", {"b.py": "newer"})
    assert is_dirty(outer) is True


def test_without_a_commit_nothing_is_known(repository, is_dirty):
    shutil.rmtree(repository / ".git")
    assert is_dirty(repository) is None
    git(repository, "init", "-q")
    assert is_dirty(repository) is None
