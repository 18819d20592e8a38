"""What a project needs, as its code, its README and its files' names say."""

import pytest

from packjob.build.lock import environment_spec, own_package
from packjob.build.lock.imports import missing, scanner
from packjob.spec.program import Program
from packjob.spec.project import Project


@pytest.fixture
def spec(write):
    return lambda files: environment_spec.of_project(Project.load(write(files)))[0]


@pytest.fixture
def added(spec):
    def lines(files, present=()):
        found = spec(files)
        return sorted(line.text for line in missing.lines(found.imports, found.evidence, present))

    return lines


@pytest.mark.parametrize(
    ("command", "program"),
    [
        ("python -u train.py config.py", Program("train.py")),
        ("torchrun --nproc-per-node 2 a/b.py", Program("a/b.py")),
        ("python -m torch.distributed.launch a.py", Program("a.py")),
        ("python3 -m lab.train settings.py", Program("lab.train", is_module=True)),
        ("bash go.sh a.py", Program("go.sh")),
        ("cd a/b && cd ../c; python main.py", Program("main.py", folder="a/c")),
        ("cd $HOME && python main.py", Program("main.py")),
        ("cat a.py", None),
        ("python -c pass a.py", None),
    ],
)
def test_a_command_names_its_program(command, program):
    assert Program.of(command.split()) == program


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("cd b && python main.py", ""),
        ("cd b && python -m main", ""),
        ("bash b/go.sh", "cd b\npython main.py"),
        ("bash b/go.sh", 'cd "$(dirname "$0")"\npython main.py'),
    ],
)
def test_a_script_is_found_in_the_folder_that_the_command_changes_to(added, command, script):
    files = {"a/main.py": "import pandas", "b/main.py": "import numpy", "b/go.sh": script}
    assert added(files | {"packjob.yaml": f"shell: true\ncommand: {command}"}) == ["numpy"]


def test_a_script_may_end_its_lines_with_cr(added):
    assert added({"train.py": "# a comment\rimport numpy\r"}) == ["numpy"]


def test_a_version_that_the_code_asserts_is_taken(added):
    code = 'import timm\nassert timm.__version__ == "0.3.2"  # version check'
    assert added({"train.py": code}) == ["timm==0.3.2"]


GUARDED = """
try:
    import tensorflow
except ImportError:
    import jax
if TYPE_CHECKING:
    import pandas
with suppress(ImportError):
    import wandb
"""


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"train.py": "import os, yaml\nfrom sklearn.svm import SVC\nimport cv2 as c"},
            ["opencv-python-headless", "pyyaml", "scikit-learn"],
        ),
        ({"train.py": GUARDED}, []),
        ({"train.py": "import left_pad_2"}, []),
        ({"train.py": "import tqdm", "tqdm.py": "import six", "other.py": "import ray"}, ["six"]),
        (
            {"train.py": "from a import b", "a/__init__.py": "", "a/b.py": "from .. import c"}
            | {"c.py": "import h5py"},
            ["h5py"],
        ),
        ({"train.py": "import a", "a.py": "import train, six\ndef f():\n  import ray"}, ["six"]),
        ({"train.py": "if __name__ == '__main__':\n  import six"}, ["six"]),
        ({"train.py": "import torch\ndef f():\n  import six, tensorflow"}, ["six", "torch"]),
        ({"train.py": "from datasets import load_dataset", "datasets/get.py": ""}, ["datasets"]),
        ({"train.py": "from datasets import mnist", "datasets/mnist.py": "import six"}, ["six"]),
        ({"train.py": "from torch.utils import tensorboard"}, ["tensorboard", "torch"]),
        ({"train.py": "import six\nx.cuda(async=True)\nprint 'old'\nimport ray"}, ["ray", "six"]),
        ({"train.py": "import six\r\nimport \\\r\n ray".encode("utf-8-sig")}, ["ray", "six"]),
        ({"train.py": "# é\nimport six".encode("cp1252")}, ["six"]),
        (
            {"train.py": "import nets", "nets/__init__.py": "import_module(name)"}
            | {"nets/big.py": "import timm"},
            ["timm"],
        ),
        (
            {"packjob.yaml": "command: bash go.sh", "go.sh": "cd a\n# python c.py\npython b.py"}
            | {"a/b.py": "import six", "c.py": "import ray"},
            ["six"],
        ),
        ({"packjob.yaml": "command: python -m a", "src/a/__main__.py": "import six"}, ["six"]),
        ({"train_a.py": "import six", "plot.py": "import ray"}, ["six"]),
        ({"packjob.yaml": "environment: {ignore_imports: six}", "train.py": "import six"}, []),
    ],
)
def test_imports_name_the_packages_to_add(added, files, expected):
    assert added(files) == expected


def test_any_distribution_of_a_module_provides_it(added):
    files = {"train.py": "import cv2, tensorflow, PIL"}
    assert added(files, {"opencv-contrib-python", "tensorflow-gpu"}) == ["pillow"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("README.md", "`pip install -U 'torch>=1.4' rare_lib`.", ["rare_lib", "torch>=1.4"]),
        ("README.md", "conda install pytorch=1.7 rare-lib -c pytorch", ["torch==1.7.*"]),
        ("README.md", "pip install -r rare_lib", ["torch"]),
        (
            "Dockerfile",
            "RUN pip3 install \\\n  python-rare-lib && ls",
            ["python-rare-lib", "torch"],
        ),
        (
            "README.md",
            "pip install git+https://example.org/lab/rare-lib.git",
            ["rare-lib @ git+https://example.org/lab/rare-lib.git", "torch"],
        ),
        ("setup.py", "setup(install_requires=['torch == 1.9.0'])", ["torch==1.9.0"]),
    ],
)
def test_the_project_itself_may_name_a_package_and_its_version(added, name, text, expected):
    files = {"train.py": "import torch, rare_lib", "requirements.txt": "", name: text}
    assert added(files) == expected


def test_a_script_in_a_subfolder_may_import_from_the_top(spec):
    files = {"packjob.yaml": "command: tools/go.py", "tools/go.py": "import lab", "lab/a.py": ""}
    assert own_package.lacking_roots(spec(files).imports, []) == ["."]
    assert own_package.lacking_roots(spec({"tools/lab.py": ""}).imports, []) == []


@pytest.mark.parametrize(
    ("source", "minor"),
    [
        ("import os\ndef f(a: List[int]): return f'{a}'", 0),
        ("from dataclasses import dataclass", 7),
        ("if a := 1: pass", 8),
        ("from typing import Any, Literal", 8),
        ("def f(a: list[int]): pass", 9),
        ("def f(a: int | None): pass", 10),
        ("from __future__ import annotations\ndef f(a: int | None): pass", 7),
    ],
)
def test_syntax_tells_the_oldest_python(source, minor):
    assert scanner.scan(source, True).least_minor() == minor


CONDA = "dependencies:\n  - python=3.10\n"


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        ({"conda.yaml": CONDA, "config.yml": "lr: 1"}, "conda.yaml"),
        ({"Chart.yaml": "dependencies:\n- name: python"}, None),
        ({"env_cpu.yml": CONDA, "env_gpu.yml": CONDA, "env_mac.yml": CONDA}, "env_gpu.yml"),
        ({"requirements-dev.txt": "", "docs/requirements.txt": ""}, None),
        ({"requirements/test.txt": "", "requirements/base.txt": ""}, "requirements/base.txt"),
        ({"Requirement.txt": ""}, "Requirement.txt"),
        ({"requirements.txt": "", "conda.yaml": CONDA}, "requirements.txt"),
        ({"packjob.yaml": "command: a/b.py", "a/requirements.txt": ""}, "a/requirements.txt"),
    ],
)
def test_a_dependency_file_is_found_under_another_name(spec, files, chosen):
    assert spec(files).file == chosen


def test_a_pipfile_gives_packages_and_its_lock_versions(spec):
    pipfile = "[packages]\nsix = '*'\nray = {version = '>1', extras = ['tune']}\n"
    lock = '{"default": {"six": {"version": "==1.15.0"}}}'
    requested = spec({"Pipfile": pipfile, "Pipfile.lock": lock}).requirements()
    assert [line.text for line in requested.pip] == ["six", "ray[tune]>1"]
    assert [line.text for line in requested.constraints] == ["six==1.15.0"]
