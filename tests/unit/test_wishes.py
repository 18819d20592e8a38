import json

import pytest

from packjob.errors import InputError
from packjob.lock import wishes
from packjob.spec.project import Project


@pytest.fixture
def gather(write):
    return lambda files: wishes.gather(Project.load(write(files)))


@pytest.mark.parametrize(
    "text",
    [
        "six\nnumpy>=2",
        "# for arrays\r\nnumpy>=2   # why\r\n\r\n  six\r\n",
        "numpy>=2\nsix\n".encode("utf-16"),
        "numpy>=2\nsix\n".encode("utf-8-sig"),
        "numpy>=2 # für Arrays\nsix\n".encode("cp1252"),
    ],
)
def test_order_comments_and_encoding_do_not_make_a_lock_stale(gather, text):
    clean = gather({"requirements.txt": "numpy>=2\nsix\n"})
    assert gather({"requirements.txt": text}).inputs == clean.inputs


def test_a_change_in_an_included_file_is_named(gather):
    before = gather({"requirements.txt": "-r more/a.txt", "more/a.txt": "six\n-r a.txt"})
    after = gather({"more/a.txt": "six==1.16\n-r a.txt"})
    assert wishes.changes(before.inputs, after.inputs) == [
        "more/a.txt: removed six",
        "more/a.txt: added six==1.16",
    ]


def test_no_address_or_login_is_kept(gather):
    asked = gather({"requirements.txt": "--extra-index-url https://me:hunter2@example.org/simple"})
    assert "hunter2" not in json.dumps(asked.inputs)
    assert "example.org" not in json.dumps(asked.inputs)


def test_a_pyproject_counts_only_if_it_describes_a_project(gather):
    assert gather({"pyproject.toml": "[tool.ruff]"}).file is None
    asked = gather(
        {"pyproject.toml": '[project]\ndependencies = ["six"]\nrequires-python = ">3.9"'}
    )
    assert asked.inputs == {"pyproject.toml": ["python >3.9", "six"]}
    both = gather({"requirements.txt": ""})
    assert (both.file, both.passed_over) == ("requirements.txt", ["pyproject.toml"])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"requirements.txt": "-r gone.txt"}, "there is no gone.txt"),
        ({"pyproject.toml": "[project"}, "not valid TOML"),
        (
            {"packjob.yaml": "environment: {requirements: r.txt}"},
            "packjob.yaml:1: .* no file r.txt",
        ),
    ],
)
def test_a_wrong_dependency_file_is_named(gather, files, message):
    with pytest.raises(InputError, match=message):
        gather(files)


@pytest.mark.parametrize(
    ("lock", "message"),
    [
        ('{"version": 99}', "Upgrade packjob"),
        ('{\n<<<<<<< HEAD\n"version": 1}', "packjob.lock:2: not valid JSON"),
        ('{"version": 1}', "environments: Field required"),
        ("[]", "not a file that packjob wrote"),
    ],
)
def test_a_lock_that_cannot_be_read_is_left_as_it_is(write, packjob, lock, message):
    folder = write({"packjob.lock": lock})
    outcome = packjob("build")
    assert outcome.code == 2
    assert message in outcome.stderr
    assert (folder / "packjob.lock").read_text() == lock
