"""The functions behind init, lock, diff and import work from any folder, and print nothing."""

import shutil
from pathlib import Path

import pytest

from packjob.api.diff import diff
from packjob.api.environments import EnvironmentOptions
from packjob.api.import_ import import_job
from packjob.api.init import init
from packjob.api.lock import lock
from packjob.errors import InputError, PackjobError

KEPT = Path(__file__).parents[1] / "formats/0.1.0/project"


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch, capsys):
    (other := tmp_path / "other").mkdir()
    monkeypatch.chdir(other)
    yield
    assert capsys.readouterr() == ("", "")
    assert (Path.cwd(), list(other.iterdir())) == (other, [])


def test_init_returns_the_files_that_it_wrote(write):
    project = write({"train.py": ""})
    workflow, wheel, config = init(Path("../project"), ci=True)
    assert workflow == project / ".github/workflows/packjob.yml"
    assert f'PACKJOB_SOURCE: ".github/{wheel.name}"' in workflow.read_text()
    assert "train.py" in config.read_text()
    with pytest.raises(InputError, match="exists already"):
        init(project)


def test_a_checked_lock_returns_its_entries(write):
    project = shutil.copytree(KEPT, write({}), True, dirs_exist_ok=True)
    (entry,) = lock(project, check=True)
    assert [package.name for package in entry.distributions] == ["six"]
    with pytest.raises(PackjobError, match="no default environment for linux/arm64"):
        lock(project, EnvironmentOptions(platform="aarch64"), check=True)


def test_diff_finds_runs_and_paths_in_the_project(write):
    project = shutil.copytree(KEPT, write({}), True, dirs_exist_ok=True)
    comparison = diff(project, "latest", "packjob.lock")
    assert "packages" in comparison.compared
    assert comparison.changes == []


def test_import_reads_and_writes_in_the_project(write):
    project = write({"job.sub": "executable = train.py\nqueue 3\n", "train.py": ""})
    imported = import_job(project, Path("job.sub"))
    assert imported.jobs == 3
    assert (project / "packjob.yaml").read_text() == imported.text
