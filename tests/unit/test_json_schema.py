"""`packjob schema`, judged by a validator that gets each file as an editor reads it."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from packjob.spec.authoring import json_schema

REPOSITORY = Path(__file__).parents[2]
PUBLISHED = {"packjob": [], "site": ["--site"]}
PATTERNS = (
    "examples/*/packjob.yaml",
    "tests/**/packjob.yaml",
    "tests/golden/lsf.yaml",
    "tests/golden/slurm.yaml",
)
PROJECTS = [path for pattern in PATTERNS for path in sorted(REPOSITORY.glob(pattern))]
SITES = sorted(REPOSITORY.glob("tests/formats/*/sites/*.yaml"))


def published(name):
    return (REPOSITORY / f"schemas/{name}.schema.json").read_text()


def faults(text, name="packjob"):
    found = Draft7Validator(json.loads(published(name))).iter_errors(yaml.safe_load(text))
    return [f"{'.'.join(map(str, error.path))}: {error.message}" for error in found]


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_schema_is_the_one_that_the_command_prints(packjob, name):
    printed = packjob("schema", *PUBLISHED[name]).stdout
    Draft7Validator.check_schema(json.loads(printed))
    assert printed == published(name), "write it again with `packjob schema`"


def test_no_description_outlives_its_key():
    told = yaml.safe_load((Path(json_schema.__file__).parents[1] / "descriptions.yaml").read_text())
    both = published("packjob") + published("site")
    lines = [line for table in told.values() for line in table.values()]
    assert [line for line in lines if json.dumps(line) not in both] == []


def test_every_file_of_the_repository_passes():
    assert PROJECTS
    assert SITES
    assert [fault for path in PROJECTS for fault in faults(path.read_text())] == []
    assert [fault for path in SITES for fault in faults(path.read_text(), "site")] == []


def test_the_guides_examples_pass():
    text = "".join(page.read_text() for page in REPOSITORY.glob("docs/guides/*.md"))
    blocks = re.findall(r"```yaml\n(?!# ~)(.*?)```", text, re.S)
    assert {*map(tuple, map(faults, blocks))} == {()}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "version: 1\nname: 2024\naccount: 7\nenvironment: {python: 3.12, nix: true}",
        "env: {A: 1, B: no, C: 1e-3, D: }\ncommand: [sleep, 1, true, ~]",
        "resources:\nenvironment: ~\nsweep:\nroles:\ninputs:\nshell:\nhtcondor: {attributes: }",
        "inputs: data/\noutputs: 1\nsecrets: A\nlsf: {options: -a b}\nenvironment: {conda: mpi}",
        "vars: {n: 2, x: true}\nshell: '{{x}}'\nresources: {cpus: '{{n}}', exclusive: '{{n > 1}}'}",
        "shell: 'Yes'\nresources: {exclusive: 0, gpu_fit: 'off', time: '01:30:00'}",
        "sweep: {lr: [0.1, 1e-3], seed: 1, env: [a, b], resources: {gpus: 1}, exclude: {lr: 0.1}}",
        "sweep: [{a: 1, command: [b, 2], env: {C: 3}}, {environment: x}, {exclude: [{a: [3]}]}]",
        "roles: {a: {command: x, replicas: 2, main: true, resources: {gpus: 1}, env: {B: 1}}}",
        "slurm: {stages: {srun: {skip: true, options: [-l]}}}\nhtcondor: {attributes: {+A: 3}}",
        "sweep: [&a {a: 1, b: 1}, {<<: *a, b: 2}]",
    ],
)
def test_what_packjob_takes_passes(make, text):
    assert make(text).units
    assert faults(text) == []


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("comand: a", ": Additional properties are not allowed ('comand'"),
        ("resources: {gpu: 1}", "resources: Additional properties are not allowed ('gpu'"),
        ("roles: {a: {command: b, replica: 2}}", "roles.a: Additional"),
        ("sweep: [{a: 1, resources: {memroy: 1G}}]", "sweep.0.resources: Additional"),
        ("slurm: {stages: {srun: {option: a}}}", "slurm.stages.srun: Additional"),
        ("kubernetes: {namespace: a}", "kubernetes: Additional"),
        ("sweep: {lr: {a: 1}}", "sweep.lr: "),
        ("name: [a]", "name: "),
        ("resources: 4", "resources: "),
        ("shell: bash", "shell: "),
    ],
)
def test_a_misspelt_key_or_a_wrong_shape_is_marked_where_packjob_refuses_it(
    packjob, write, text, told
):
    write({"packjob.yaml": text, "train.py": ""})
    assert packjob("plan").code == 2
    (fault,) = faults(text)
    assert fault.startswith(told)
