import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from packjob.errors import InputError
from packjob.spec.tables.project_file import ProjectFile

YAML = "name: café\ncommand: python train.py --lr 1e-3\nresources:\n  memory: 16G\n  gpus: 1\n"


def unit(outcome):
    (only,) = outcome.json["units"]
    return only


def test_a_folder_with_one_script_needs_no_file(write, packjob):
    write({"train.py": "", "model.py": ""})
    planned = unit(packjob("plan", "--json"))
    assert planned["command"] == ["python", "train.py"]
    assert {"cpus": 1, "memory_mib": 4096, "gpus": 0, "time_s": None, "nodes": 1}.items() <= (
        planned["resources"].items()
    )


def test_flags_beat_the_project_which_beats_the_site(write, site, packjob):
    site("env: {A: site, B: site, C: site}\naccount: all")
    write({"packjob.yaml": YAML + "env: {A: project, B: project}\naccount: robotics"})
    outcome = packjob("plan", "--json", "--site", "lab", "--env", "A=x=y", "--memory", "1G")
    assert unit(outcome)["env"] == {"A": "x=y", "B": "project", "C": "site"}
    assert unit(outcome)["resources"]["memory_mib"] == 1024
    assert unit(outcome)["resources"]["gpus"] == 1
    assert outcome.json["account"] == "robotics"


def test_all_after_the_commands_first_word_belongs_to_the_job(packjob):
    planned = unit(packjob("plan", "--json", "--cpus", "2", "fit.py", "--cpus", "8", "--help"))
    assert planned["command"] == ["python", "fit.py", "--cpus", "8", "--help"]
    assert planned["resources"]["cpus"] == 2


def test_values_reach_the_job_as_typed(write, packjob):
    write({"packjob.yaml": "command: [run, 1e-3, 3.10, no, 007, ~]\nenv: {A: no, B: 1_000, C: }"})
    planned = unit(packjob("plan", "--json"))
    assert planned["command"] == ["run", "1e-3", "3.10", "no", "007", "~"]
    assert planned["env"] == {"A": "no", "B": "1_000", "C": ""}


def test_a_plan_has_the_limits_and_the_metrics_as_written(write, packjob):
    text = "at_once: 4\ndeadline: 5m\nmetrics: {loss: '{{loss}} (\\d{1,3}) '}"
    write({"packjob.yaml": text, "train.py": ""})
    planned = packjob("plan", "--json").json
    assert (planned["at_once"], planned["deadline_s"]) == (4, 300)
    assert planned["metrics"] == {"loss": r"{{loss}} (\d{1,3}) "}
    assert packjob("plan", "--json", "--at-once", "2").json["at_once"] == 2


def test_a_shell_runs_the_command_only_when_asked_for(write, packjob):
    write({"packjob.yaml": "command: a && b"})
    assert "shell: true" in packjob("plan").stderr
    write({"packjob.yaml": "command: a && b\nshell: true"})
    assert unit(packjob("plan", "--json"))["command"] == ["bash", "-eo", "pipefail", "-c", "a && b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "  \n\n"])
def test_a_file_reads_the_same_however_it_was_saved(write, packjob, encoding, newline):
    write({"packjob.yaml": YAML})
    clean = packjob("plan", "--json").json
    write({"packjob.yaml": YAML.replace("\n", newline).encode(encoding)})
    assert packjob("plan", "--json").json == clean


BOMB = "a: &a [x,x,x,x,x,x,x,x,x]\n" + "".join(
    f"{b}: &{b} [{','.join([f'*{a}'] * 9)}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: x\nresourses: {}", ':2: resourses: unknown key. Did you mean "resources"?'),
        ("gpus: 1", 'It belongs under "resources:"'),
        ("resources:\n  memory: 16", ':2: resources.memory: "16" has no unit. Write 16G or 16M.'),
        ("resources: {gpus: one}", "not a whole number"),
        ("resources: 4", "expected a table"),
        ("name: a\nname: b", ':2: "name" is set twice'),
        ("resources:\n\tcpus: 1", "spaces, not tabs"),
        ("name: a\ncommand: b\t", ":2: invalid YAML: the line has a tab"),
        ("env:\n\xa0\xa0A: b", ":2: the line has a no-break space"),
        ("name:\xa0a", ":1: the line has a no-break space"),
        ("name: a\routputs:\r- \xa0b", ":3: the line has a no-break space"),
        ("command: python a.py\xa0--lr 1", ":1: command: it has a no-break space"),
        ("shell: true\ncommand: ls |\xa0wc", ":2: command: it has a no-break space"),
        ("command: python 'a", "no closing quotation"),
        ("environment: {python: 3.5}", "from 3.6 on"),
        ("mounts: [data]", "absolute paths"),
        ("outputs: [../x]", "outside the job's working folder"),
        ("- a", "expected a table"),
        ("name: café".encode("cp1252"), "Save it as UTF-8"),
        ("checkpoint: ../ckpt", "outside the job's working folder"),
        ("checkpoint: '*.pt'", "is not one file or folder"),
        ("checkpoint: ckpt\nrepeat: 2", "each repeat starts from scratch"),
        ("secrets: [HF_TOKEN=hf_abc]", "Export its value instead.\n"),
        ("inputs: https://me:pw@example.org/a", "which is public"),
        ("checkpoint: [~/ckpt]", "relative path such as ckpt/"),
        ("checkpoint: $HOME/ckpt", "relative path such as ckpt/"),
        ("inputs: 'run:latest/../../x'", "Write run:RUN/PATH"),
        ("metrics:\n  loss: 'loss [0-9.]+'", ":2: metrics.loss: the pattern has 0 groups"),
        ("metrics: {loss: '(a)(b)'}", "has 2 groups"),
        ("metrics: {loss: '(a'}", "not a regular expression: missing )"),
        ("repeat: 999999999", "repeat: 999999999 is too high"),
        ("at_once: 0", "at_once: 0 is too low"),
        ("deadline: 10", "Write 10h or 10m"),
        (r'name: "a\0"', ":1: a NUL character"),
        (r'env: {"\ud83d": 1}', r":1: '\ud83d' is only half of a character"),
        (r'name: "\U99999999"', "escape or of %YAML is too large"),
        (r'name: "\U00110000"', "escape or of %YAML is too large"),
        pytest.param(f"inputs: http:{'/' * 50_000}", "cannot go into a lock", id="slashes"),
        pytest.param("- " * 40, "nested more than", id="deep"),
        pytest.param("- " * 5000, "nested more than", id="too deep for Python"),
        pytest.param(BOMB, "fewer aliases", id="aliases"),
        pytest.param("#" * (2 << 20), "limit of 1 MiB", id="large"),
    ],
)
def test_a_wrong_file_gets_one_message_with_its_place(write, packjob, text, message):
    write({"packjob.yaml": text, "train.py": ""})
    outcome = packjob("plan")
    assert (outcome.code, outcome.stderr.count("\n")) == (2, 1)
    assert outcome.stderr.startswith("packjob: packjob.yaml")
    assert message in outcome.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["plan", "--memory", "16"], '--memory: "16" has no unit'),
        (["plan", "--cpus", "0"], "--cpus: 0 is too low"),
        (["plan", "--env", "A"], "Write A=VALUE"),
        (["plan", "--site", "lba"], 'Did you mean "lab"?'),
        (["submit", "--scheduler", "condor"], 'Did you mean "htcondor"?'),
        (["submit", "--scheduler", "local", "--runtime", "dokcer"], 'Did you mean "docker"?'),
        (["submit", "--scheduler", "local", "--cpus", "9999"], "--site NAME"),
        (
            ["submit", "--site", "lab", "--runtime", "docker"],
            "`registry: registry.example.org/you`",
        ),
        (["build", "-o", "train.py"], "neither .tar nor .sif"),
        (["build", "-o", "mine.tar"], "exists and is not an image"),
        (["build", "--push", "https://me:pw@example.org/a"], '"https://example.org/a" is not'),
        (["pool", "up", "pbs"], "Choose from: htcondor"),
        (["status"], "no runs yet"),
        (["-C", "nowhere", "plan"], "no folder nowhere"),
    ],
)
def test_a_wrong_command_is_refused_before_anything_is_made(write, site, packjob, words, message):
    site("scheduler: htcondor")
    folder = write({"train.py": "", "mine.tar": "notes"})
    outcome = packjob(*words)
    assert outcome.code == 2
    assert message in outcome.stderr
    assert sorted(path.name for path in folder.iterdir()) == ["mine.tar", "train.py"]


INNER = ["cpus", "time", "attributes", "submit", "requirements", "python", "exclude", "replicas"]
KEYS = st.sampled_from([*ProjectFile.model_fields, *INNER])
VALUES = st.recursive(
    st.none() | st.text("a1G/:{} '\\\n", max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_shape_of_file_gives_a_plan_or_a_placed_message(make, data):
    try:
        is_fine = bool(make(json.dumps(data)).units)
    except InputError as error:
        is_fine = str(error).startswith("packjob.yaml:1: ")
    assert is_fine


def test_a_flag_that_is_not_utf_8_is_refused_as_any_other(make):
    with pytest.raises(InputError, match="is not a size"):
        make("", memory="\udcff")


def test_init_writes_any_name_so_that_it_reads_back(write, packjob):
    write({(script := "\U0001f469\u200d\U0001f52c.py"): ""})
    assert packjob("init").code == 0
    assert unit(packjob("plan", "--json"))["command"] == ["python", script]


def test_init_writes_a_file_that_plans_the_same_job(write, packjob):
    folder = write({"my model.py": "", "requirements.txt": "six"})
    before = packjob("plan", "--json").json
    assert packjob("init").code == 0
    assert "requirements: requirements.txt" in (folder / "packjob.yaml").read_text()
    after = packjob("plan", "--json").json
    for planned in (before, after):  # the file names the requirements, which were only found
        del planned["environments"], planned["units"][0]["hash"]
    assert after == before


def test_init_leaves_an_existing_file_alone(write, packjob):
    folder = write({"packjob.yaml": "name: mine"})
    assert packjob("init").code == 2
    assert (folder / "packjob.yaml").read_text() == "name: mine"


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("inputs: [../a/data, ~/data]", "would both be at data"),
        ("inputs: [data/a.csv, /srv/data]", "would both be at data"),
        ("inputs: [x.tar, 'https://example.org/x.tar']", "would both be at x.tar"),
        ("mounts: ['/srv/data://packjob/home/../job/x']", "lies in the job's own folders"),
        ("outputs: ['../results']", "is always an output"),
    ],
)
def test_paths_that_would_take_each_others_place_are_refused(make, text, told):
    with pytest.raises(InputError, match=told):
        make(text)


def test_inputs_of_the_project_may_overlap(make):
    assert make("inputs: [data, data/a.csv, ../data2]").inputs == ["data", "data/a.csv", "../data2"]


def test_a_no_break_space_is_text_in_quotes_and_in_a_comment(make):
    (unit,) = make("command: |\n  echo 'a\xa0b'  # note\xa0: c\n").units
    assert unit.command == ["echo", "a\xa0b"]
