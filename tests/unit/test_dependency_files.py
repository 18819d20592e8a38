"""What each kind of file asks for, before any resolver sees it."""

import pytest

from packjob.build.lock import environment_spec
from packjob.errors import InputError
from packjob.spec.project import Project

SCRIPT = '# /// script\n# requires-python = ">=3.10"\n# dependencies = ["six"]\n# ///\n'
POETRY = "[tool.poetry.dependencies]\n"
SIX = '[project]\ndependencies = ["six"]\n'


@pytest.fixture
def gather(write):
    return lambda files: environment_spec.gather(Project.load(write(files)))


@pytest.mark.parametrize(
    ("name", "text", "pip"),
    [
        ("requirements.txt", "six \\\n  ==1.16 # why\n--prefer-binary", ["six ==1.16"]),
        ("requirements.txt", "a @ file:///gone/a-1.2-py3-none-any.whl", ["a==1.2"]),
        ("requirements.txt", "a @ file:///C:/b/abs_1/work\npywin32==306", ["a"]),
        ("requirements.txt", "@EXPLICIT\nsix==1", ["six==1"]),
        ("pyproject.toml", POETRY + 'a = "^1.2"\nb = "~0.3.1"', ["a>=1.2,<2.0", "b>=0.3.1,<0.4.0"]),
        ("pyproject.toml", POETRY + 'a = {version = "*", extras = ["x"]}', ["a[x]"]),
        (
            "pyproject.toml",
            POETRY + 'a = {version = ">1,<=2", platform = "linux"}',
            ['a>1,<=2 ; sys_platform == "linux"'],
        ),
        ("environment.yml", "dependencies: [pip, {pip: [six]}]", ["six"]),
        ("main.py", SCRIPT, ["six"]),
        ("main.py", SCRIPT.replace('["six"]', '["six"]\n# tool.uv.index = 1'), ["six"]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " \t\n"])
def test_a_file_asks_for_the_same_however_it_was_saved(gather, name, text, pip, encoding, end):
    clean = gather({name: text}).inputs
    end = end.replace("\t", " ") if name.endswith(".yml") else end  # PyYAML refuses the tab
    saved = gather({name: text.replace("\n", end).encode(encoding)})
    assert [line.text for line in saved.requirements().pip] == pip
    assert saved.inputs == clean


def test_the_most_exact_file_is_taken(gather):
    files = {"requirements.txt": "", "environment.yml": "dependencies: []", "setup.py": ""}
    asked = gather(files)
    assert (asked.file, asked.ignored_files) == (
        "environment.yml",
        ["requirements.txt", "setup.py"],
    )
    assert gather({"main.py": SCRIPT}).name == "main.py"


def test_packjob_yaml_beats_python_version_which_beats_the_file(gather):
    assert gather({"main.py": SCRIPT}).requirements().python.text == ">=3.10"
    assert gather({".python-version": "# pyenv\n3.11.4\n"}).requirements().python.text == "3.11.4"
    assert (
        gather({"packjob.yaml": "environment: {python: 3.10}"}).requirements().python.text == "3.10"
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"environment.yml": "name: a"}, "it has no `dependencies:`"),
        ({"environment.yml": "dependencies:\n  pip: [a]"}, r"environment\.yml:1: .* after `- `"),
        ({"main.py": "# /// script\n# dependencies = []\n"}, "no comment from"),
        ({"pylock.toml": "packages = 1"}, "Write it again"),
        ({"pyproject.toml": POETRY + 'a = "^^1"'}, "a = '\\^\\^1' cannot be read"),
        ({"pyproject.toml": '[project]\ndependencies = "six"'}, "not a list of strings"),
        ({"pyproject.toml": "[project]\nversion = " + "9" * 5000}, "invalid TOML"),
        ({"pyproject.toml": POETRY + 'a = {version = "1", markers = "os"}'}, "cannot be read"),
        ({"pyproject.toml": "a . 'b'." * 20_000 + "c = 1"}, "toml:1: a key has more than 100"),
        ({"pyproject.toml": POETRY + "a = {version = 1}"}, "cannot be read"),
        (
            {
                "pyproject.toml": "[tool.poetry.extras]\ngpus = []",
                "packjob.yaml": "environment: {extras: [gpu]}",
            },
            'no extra "gpu". Did you mean "gpus"',
        ),
        (
            {"pyproject.toml": SIX, "poetry.lock": '[[package]]\nname = "a"\nversion = "x"\n' * 2},
            "not a lock that Poetry wrote",
        ),
        ({"pyproject.toml": SIX, "uv.lock": "package = [{name = {}}]"}, "it lacks what .* six"),
        ({"pyproject.toml": SIX, "uv.lock": "package = 1"}, "it lacks what .* six"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(gather, files, message):
    with pytest.raises(InputError, match=message):
        gather(files).requirements()
