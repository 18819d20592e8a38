import json

import pytest

from packjob.build.lock import environment_spec
from packjob.build.lock.base import dockerfile
from packjob.errors import InputError
from packjob.spec import plan
from packjob.spec.flags import Flags
from packjob.spec.project import Overrides, Project
from packjob.spec.site import Site


@pytest.fixture
def gather(write):
    return lambda files: environment_spec.gather(Project.load(write(files)))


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
    assert environment_spec.changes(before.inputs, after.inputs) == [
        "more/a.txt: removed six",
        "more/a.txt: added six==1.16",
    ]


def test_a_dockerfile_is_built_again_when_a_file_that_it_copied_is_gone(gather):
    files = {"packjob.yaml": "environment: {dockerfile: D}", "D": "COPY *.ini /", "a.ini": ""}
    asked = gather(files)
    assert dockerfile.is_unchanged(asked.project, asked.inputs)
    (asked.folder / "a.ini").unlink()
    assert not dockerfile.is_unchanged(asked.project, asked.inputs)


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
    assert (both.file, both.ignored_files) == ("requirements.txt", ["pyproject.toml"])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"requirements.txt": "-r gone.txt"}, "there is no gone.txt"),
        ({"pyproject.toml": "[project"}, "invalid TOML"),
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


MPI = "environment: {conda: ['{{mpi}}', fftw]}\n"
SCRIPT = "# /// script\n# dependencies = ['six']\n# ///\n"


@pytest.mark.parametrize(
    ("text", "given", "names"),
    [
        ("sweep: {lr: [1, 2]}", {}, "default"),
        (MPI + "vars: {mpi: mpich, label: null}\nname: '{{label}}'", {}, "mpi=mpich"),
        (MPI + "sweep: {n: [1, 2], mpi: [openmpi, mpich]}", {}, "mpi=openmpi mpi=mpich"),
        (MPI + "sweep: {n: [1, 2], mpi: [openmpi, mpich]}", {"mpi": "mpich"}, "mpi=mpich"),
        (MPI + "sweep: {mpi: [openmpi, mpich], exclude: {mpi: mpich}}", {}, "mpi=openmpi"),
        (
            "sweep: [{}, environment: {python: 3.10, conda: [a, b]}]",
            {},
            "default conda=a+b,python=3.10",
        ),
        (
            "sweep: {n: [1, 2, 3]}\nenvironment: {python: '3.1{{n // 2}}'}",
            {},
            "python=3.10 python=3.11",
        ),
        ("sweep: {s: [own, b, c]}\ncommand: '{{ s }}.py {{unknown}}'", {}, "own.py default"),
        (MPI + "vars: {mpi: mpich}\ncommand: own.py", {}, "own.py,mpi=mpich"),
    ],
)
def test_an_environment_is_named_for_what_makes_it(write, text, given, names):
    project = Project.load(
        write({"packjob.yaml": text, "own.py": SCRIPT, "main.py": ""}), Overrides(given)
    )
    assert [asked.name for asked in environment_spec.of_project(project)] == names.split()


def test_units_that_share_an_environment_share_its_spec(write):
    text = """
        command: train.py {{seed}}
        environment: {requirements: "req-{{torch}}.txt"}
        sweep: {seed: [1, 2], torch: [2.4, 2.10]}
    """
    files = {"packjob.yaml": text, "req-2.4.txt": "torch==2.4", "req-2.10.txt": "torch==2.10"}
    project = Project.load(write(files))
    old, new, *again = environment_spec.of_units(
        project, plan.make(project, Site(), Flags.parse({}))
    )
    assert (old.name, old.inputs) == ("torch=2.4", {"req-2.4.txt": ["torch==2.4"]})
    assert (new.name, new.inputs) == ("torch=2.10", {"req-2.10.txt": ["torch==2.10"]})
    assert [id(asked) for asked in again] == [id(old), id(new)]


@pytest.mark.parametrize(
    "keys", ["command: own.py > log\nshell: true", "roles: {a: {command: own.py}}"]
)
def test_a_lock_and_a_run_find_the_same_script(write, keys):
    project = Project.load(write({"packjob.yaml": keys, "own.py": SCRIPT, "main.py": ""}))
    planned = plan.make(project, Site(), Flags.parse({}))
    found = [*environment_spec.of_project(project), *environment_spec.of_units(project, planned)]
    assert [asked.name for asked in found] == ["own.py", "own.py"]


TWO = MPI + "sweep: {mpi: [openmpi, mpich]}"


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        (MPI + "vars: {mpi: null}", "lock", "yaml:2: vars.mpi: it has no default"),
        ("environment: {base: 'a:{{commit}}'}", "lock", "yaml:1: environment: it is locked once"),
        (
            "sweep:\n- environment: {requirements: r}",
            "lock",
            ":2: sweep.environment.requirements: there",
        ),
        ("sweep:\n- environment: {pyton: 3.9}", "lock", 'Did you mean "python"?'),
        (MPI + f"sweep: {{mpi: {list(range(101))}}}", "plan a", "more than 100 environments"),
        (TWO, "lock --var=mpii=a", 'Did you mean "mpi"?'),
        (TWO, "build --environment=mpich", 'Did you mean "mpi=mpich"?'),
        (TWO, "build -o a.tar", "-o takes one environment, and the project has 2: mpi=openmpi;"),
        (TWO, "build --with-code", "Choose with --environment mpi=openmpi"),
        (TWO, "build --push=example.org/a:b", "--push with a tag takes one environment"),
        (TWO, "sbom", "sbom takes one environment"),
        (TWO, f"verify --expect={'0' * 64}", "--expect takes one environment"),
        ("command: a {{n}}\nsweep: {n: [1, 2]}", "verify --outputs", "runs one unit"),
    ],
)
def test_a_wrong_choice_of_environment_locks_nothing(write, packjob, text, words, message):
    folder = write({"packjob.yaml": text})
    outcome = packjob(*words.split())
    assert (outcome.code, outcome.stderr.count("\n")) == (2, 1)
    assert message in outcome.stderr
    assert not (folder / "packjob.lock").exists()
