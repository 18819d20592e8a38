import getpass
import json
import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

VALUES = st.text("a $()'\"\\#;*`{}\né", max_size=8)
REUSING = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def planned(write, packjob):
    def unit(text, *words):
        write({"packjob.yaml": text, "train.py": ""})
        return packjob("plan", "--json", *words).json["units"][0]

    return unit


def test_values_come_from_defaults_flags_each_other_and_built_ins(planned):
    text = """
        name: demo-{{label}}
        vars: {label: null, ranks: 4, lr: 1e-3, logdir: "/scratch/{{user}}/{{unit}}.{{run}}"}
        command: train.py --lr={{ lr }} --twice {{lr * 2}} {{logdir}}
        resources: {cpus: "{{48 // ranks}}", memory: "{{ranks}}G"}
        env: {LARGE: "{{ranks > 4}}", THIRD: "{{(1 / 3) | round(2, 'ceil')}}"}
    """
    unit = planned(text, "--var", "label=a b", "--var", "ranks=6")
    logdir = f"/scratch/{getpass.getuser()}/demo-a b.RUN"
    assert unit["command"] == ["python", "train.py", "--lr=1e-3", "--twice", "0.002", logdir]
    assert (unit["resources"]["cpus"], unit["resources"]["memory_mib"]) == (8, 6144)
    assert unit["env"] == {"LARGE": "true", "THIRD": "0.34"}
    assert unit["vars"] == {"label": "a b", "ranks": "6", "lr": "1e-3", "logdir": logdir}


@REUSING
@given(VALUES)
def test_a_value_stays_one_argument(make, value):
    (unit,) = make("command: a {{x}} '{{x}}' b{{x}}", var=[f"x={value}"]).units
    assert unit.command == ["a", value, value, f"b{value}"]


@REUSING
@given(VALUES)
def test_a_value_stays_text_in_a_shell_however_it_is_quoted(make, value):
    line = r"""printf '%s\0' {{x}} "<{{x}}>" '<{{x}}>' \"{{x}} \'{{x}}"""
    (unit,) = make(f"shell: true\ncommand: {json.dumps(line)}", var=[f"x={value}"]).units
    told = subprocess.check_output(unit.command, env=os.environ | unit.env, text=True)
    assert told.split("\0") == [value, f"<{value}>", f"<{value}>", f'"{value}', f"'{value}", ""]


@pytest.mark.parametrize(
    "text", ["${x}", "${{x}}", '{"a": {"b": 1}}', "{{.Name}}", "{{", "{% a %}"]
)
def test_what_only_looks_like_a_template_passes_through(planned, text):
    assert planned(f"command: [a, {json.dumps(text)}]")["command"] == ["a", text]


def test_a_typed_command_is_filled_only_with_the_users_own_variables(planned):
    typed = ["--var=x=1", "--env=A={{x + 1}}", "a", "{{x}}", "{{y}}", "{{user}}"]
    unit = planned("", *typed)
    assert (unit["command"], unit["env"]) == (["a", "1", "{{y}}", "{{user}}"], {"A": "2"})


DOUBLING = "".join(f"\n  v{n + 1}: '{{{{v{n}}}}}{{{{v{n}}}}}'" for n in range(30))


@pytest.mark.parametrize(
    ("text", "flag", "message"),
    [
        ("vars:\n  label:", "", "yaml:2: vars.label: it has no default. Give it with --var label="),
        (
            "vars: {lr: 1}\nenv: {A: '{{lrr}}'}",
            "",
            'yaml:2: env.A: unknown name "lrr". Did you mean',
        ),
        ("vars: {seed: 1}", "--var=sead=2", 'Did you mean "seed"?'),
        ("vars: {seed: 1}", "--var=seed", "Write seed=VALUE"),
        ("vars: {a: '{{b}}', b: '{{a}}'}", "", "a needs b needs a"),
        ("name: '{{unit}}'", "", "unit needs unit"),
        ("vars: {a: [1, 2]}", "", "vars.a: expected one value"),
        ("vars: {n: 0}\nresources: {cpus: '{{n}}'}", "", "yaml:2: resources.cpus: 0 is too low"),
        ("vars: {n: 1, a: '{{n +}}'}", "", "not a complete expression"),
        ("vars: {a: '{{1 // 0}}'}", "", "by zero"),
        ("vars: {a: '{{(user).__class__}}'}", "", "unsafe"),
        ("vars: {a: '{{9 ** 9 ** 9 ** 9}}'}", "", "too large"),
        ("vars: {a: '{{user * 999999999999}}'}", "", "needs numbers"),
        ("vars: {a: '{{1 | round(-99999999999)}}'}", "", "precision is too large"),
        ("vars: {a: '{{1 | round(b=1, b=2)}}'}", "", "keyword argument repeated"),
        ("vars: {n: 1, a: '{{n + 1e999}}'}", "", "cannot evaluate"),
        ("vars: {n: 1, a: '{{n + 1\u0663.0}}'}", "", "not a complete expression"),
        (r"""vars: {a: '{{"\ud800"}}'}""", "", "only half of a character"),
        pytest.param(
            f"vars: {{n: 1, a: '{{{{{'n+' * 250}n}}}}'}}", "", "cannot evaluate", id="long"
        ),
        pytest.param(f"vars:\n  v0: a{DOUBLING}", "", "grows past", id="doubling"),
    ],
)
def test_a_wrong_variable_gets_one_message(write, packjob, text, flag, message):
    write({"packjob.yaml": text, "train.py": ""})
    outcome = packjob("plan", *flag.split())
    assert (outcome.code, outcome.stderr.count("\n")) == (2, 1)
    assert message in outcome.stderr
