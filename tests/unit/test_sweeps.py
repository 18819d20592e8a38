import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from packjob import git
from packjob.agent.gpus import Fit
from packjob.spec import plan
from packjob.spec.planning.fitting import resized
from packjob.spec.resources import Request
from packjob.spec.site import Site
from packjob.spec.sweeps import names

TRAIN = "command: train.py --lr {{lr}} --seed {{seed}}\n"
GRID = TRAIN + "sweep: {lr: [0.1, 1e-3], seed: [1, 2]}\n"


def named(planned):
    return [unit.name for unit in planned.units]


def hashes(planned):
    return {unit.name: unit.hash for unit in planned.units}


def test_a_table_is_every_combination_of_its_lists(make):
    planned = make(GRID + "vars: {lr: null, out: 'runs/{{unit}}'}")
    assert named(planned) == ["lr=0.1,seed=1", "lr=0.1,seed=2", "lr=1e-3,seed=1", "lr=1e-3,seed=2"]
    assert planned.swept == ["lr", "seed"]
    assert planned.units[2].command == ["python", "train.py", "--lr", "1e-3", "--seed", "1"]
    assert planned.units[2].vars == {"lr": "1e-3", "seed": "1", "out": "runs/lr=1e-3,seed=1"}


def test_a_row_beats_the_file_key_by_key_and_flags_beat_the_row(make):
    text = """
        env: {A: file, B: file, C: file}
        resources: {cpus: 2, memory: 1G, gpus: 0}
        sweep:
          - {size: small}
          - size: large
            command: [big.py, "{{size}}"]
            env: {B: row, C: row}
            resources: {memory: 8G, gpus: 4}
    """
    small, large = make(text, gpus="1", env=["C=flag"]).units
    assert (small.command, large.command) == (["python", "train.py"], ["python", "big.py", "large"])
    assert large.env == {"A": "file", "B": "row", "C": "flag"}
    assert (large.resources.cpus, large.resources.memory_mib, large.resources.gpus) == (2, 8192, 1)
    assert (small.env["B"], small.resources.memory_mib) == ("file", 1024)


def test_env_with_a_list_is_a_variable(make):
    planned = make("command: a {{env}}\nsweep: {env: [CartPole, Pong]}")
    assert [(u.command[1], u.env) for u in planned.units] == [("CartPole", {}), ("Pong", {})]


def test_the_files_values_are_templates_and_those_of_flags_are_text(make):
    text = "command: a {{lr}}\nvars: {base: 2}\nsweep: {lr: ['{{base}}', '{{base * 2}}']}"
    assert named(make(text)) == ["lr=2", "lr=4"]
    assert make(text, sweep=["lr={{base}}"]).units[0].command == ["a", "{{base}}"]


def test_the_schedulers_tables_and_the_repeats_vary(make):
    text = """
        sweep: {n: [1, 2]}
        repeat: "{{n}}"
        resources: {cpus: "{{48 // n}}"}
        slurm: {qos: "q{{n}}"}
        htcondor: {requirements: "Rack == {{n}}", attributes: {Share: "{{n}} * {{cpus}}"}}
    """
    unit = make(text).units[1]
    assert (unit.repeat, unit.resources.cpus, unit.options["slurm"].qos) == (2, 24, "q2")
    assert unit.options["htcondor"].requirements == ["Rack == 2"]
    assert unit.options["htcondor"].attributes == {"Share": "2 * 24"}
    assert resized(unit, Request(cpus="3")).options["htcondor"].attributes == {"Share": "2 * 3"}


@pytest.mark.parametrize(
    ("sweep", "left"),
    [
        ("{a: [0.1, 2], b: [x, y], exclude: {a: 0.10, b: x}}", "a=0.1,b=y a=2,b=x a=2,b=y"),
        ("{a: [1, 2, 3], b: [x, y], exclude: [{a: [1, 2]}, {b: y}]}", "a=3,b=x"),
        ("[{a: [1, 2], exclude: {a: 1}}, {a: 1, b: x}]", "a=2 a=1,b=x"),
        ("[{a: [1, 2]}, {a: [1, 2], b: x}, exclude: {a: 1}]", "a=2 a=2,b=x"),
        ("[{a: 1}, {a: 1, b: [x, y]}, exclude: {b: x}]", "a=1 a=1,b=y"),
        ("{a: [1, 2], b: [1, 2], exclude: {a: '{{b}}'}}", "a=1,b=2 a=2,b=1"),
        ("{a: [3.1, 3.10], exclude: {a: 3.1}}", "a=3.10"),
    ],
)
def test_exclusions_leave_points_out(make, sweep, left):
    assert named(make(f"sweep: {sweep}")) == left.split()


def test_flags_multiply_replace_and_pin(make):
    planned = make(GRID, sweep=["seed=7", "n=a,b"], var=["lr=3"])
    assert named(planned) == ["lr=3,seed=7,n=a", "lr=3,seed=7,n=b"]


def test_points_that_only_flags_make_equal_are_merged(make):
    rows = "command: a {{lr}}\nsweep: [{lr: 1}, {lr: 2}]"
    assert named(make(rows, var=["lr=3"])) == ["lr=3"]
    assert named(make(rows, sweep=["lr=3,3,4"])) == ["lr=3", "lr=4"]
    sizes = "sweep: [resources: {cpus: 1}, resources: {cpus: 2}]"
    assert (named(make(sizes)), named(make(sizes, cpus="4"))) == (["row-1", "row-2"], ["row-1"])


def test_a_sweep_needs_no_file(packjob):
    typed = ["--sweep", 'lr=0.1, "a,""b"""', "fit.py", "{{lr}}", "{{unit}}"]
    first, second = packjob("plan", "--json", *typed).json["units"]
    assert first["command"] == ["python", "fit.py", "0.1", "lr=0.1"]
    assert second["vars"] == {"lr": 'a,"b"'}


def test_rows_that_no_variable_tells_apart_are_numbered(make):
    planned = make("sweep: [{seed: [1, 2], command: a}, {seed: 2, command: b}]")
    assert named(planned) == ["seed=1", "row-1,seed=2", "row-2,seed=2"]


@given(st.lists(st.text("aA/., =é\n", max_size=4) | st.text("ab", min_size=38), unique=True))
def test_names_are_distinct_folder_names_that_widening_keeps(values):
    points = [(0, (("x", value), ("y", value), ("z", value))) for value in values]
    found = names.of_units(points)
    assert len({name.lower() for name in found}) == len(values)
    assert all(re.fullmatch(r"x=[A-Za-z0-9._=+,-]{0,98}", name) for name in found)
    assert names.of_units(points[:-1]) == found[:-1]


def test_a_changed_value_stays_readable_and_has_its_own_hash(make):
    assert named(make("sweep: {model: [org/bert, org bert]}")) == [
        "model=org_bert-48c74f",
        "model=org_bert-167e6c",
    ]


def test_a_hash_outlasts_the_grid_the_order_of_keys_the_run_and_the_commit(make, monkeypatch):
    text = TRAIN + "env: {%s}\nvars: {out: '{{run}}/{{unit}}/{{commit[:7]}}'}\nsweep: {%s}"
    monkeypatch.setattr(git, "commit", lambda _: "abc" * 13)
    (narrow,) = make(text % ("A: '{{out}}', B: 2", "lr: 0.1, seed: 1"), run="one").units
    monkeypatch.setattr(git, "commit", lambda _: "def" * 13)
    wide = make(text % ("B: 2, A: '{{out}}'", "seed: [2, 1], lr: [3, 0.1]"), run="two")
    assert narrow.env["A"] == "one/lr=0.1,seed=1/abcabca"
    assert re.fullmatch("[0-9a-f]{16}", narrow.hash)
    assert hashes(wide)["seed=1,lr=0.1"] == narrow.hash


def test_each_input_changes_the_hash(make):
    changes = ["vars: {a: 1}", "command: b", "env: {A: 1}", "resources: {cpus: 2}", "repeat: 2"]
    changes += ["environment: {conda: mpich}", "roles: {a: {command: train.py}}", ""]
    assert len({make(text).units[0].hash for text in changes}) == len(changes)


def test_units_that_ask_for_the_same_share_their_objects(make):
    text = "sweep: {n: [1, 2, 3]}\nresources: {cpus: '{{n % 2 + 1}}'}\nslurm: {qos: low}"
    first, second, third = make(text).units
    assert first.resources is third.resources
    assert first.options["htcondor"] is second.options["htcondor"]
    assert first.options["slurm"] is second.options["slurm"]


def test_each_unit_is_fitted_to_its_own_environment(make):
    fit = Fit("12.4", 525, 550, "5.0", None)
    planned = make(GRID, gpus="1")
    fitted = plan.with_gpu_fit(planned, Site(), "linux/amd64", [None, fit, None, fit])
    assert [unit.gpu_fit for unit in fitted.units] == [None, fit, None, fit]


def test_a_doubt_is_told_once(make):
    assert plan.warnings(make("command: a && b\nsweep: {trial: [1, 2, 3]}")) == [
        "The sweep sets trial, which nothing uses. Write {{trial}} where it belongs.",
        '"&&" reaches the job as an argument. For a shell, set `shell: true`.',
    ]
    assert plan.warnings(make(GRID, "sh")) == []
    assert plan.warnings(make("sweep: [{kind: a, command: x}, {kind: b, command: y}]")) == []


HUGE = json.dumps({name: list(range(100)) for name in "abcdef"})


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("sweep:\n  a: []", "", "yaml:2: sweep.a: the list is empty"),
        ("sweep:\n  a:", "", "yaml:2: sweep.a: it has no value"),
        ("sweep: []", "", "yaml:1: sweep: it is empty"),
        ("sweep: [1, 2]", "", "yaml:1: sweep: expected variables"),
        ("sweep:\n  a: 1, 2", "", 'yaml:2: sweep.a: "1, 2" could be one value or several'),
        ("sweep:\n  a:\n  - 1\n  - [2]", "", "yaml:4: sweep.a: a value cannot be a list"),
        ("sweep:\n  a: {values: [1]}", "", 'yaml:2: sweep.a: "values" is no kind of range'),
        ("sweep:\n  batch-size: [1]", "", "yaml:2: sweep.batch-size: use letters"),
        ("sweep:\n  command: [a, b]", "", "Write the sweep as rows"),
        ("sweep:\n  b: 1\n  a: [1, 1]", "", "yaml:3: sweep.a: it has the unit b=1,a=1 twice"),
        (
            "sweep:\n- a: 1\n- a: [2, 1]",
            "--cpus=2",
            ":3: sweep: the unit a=1 is the same as one on",
        ),
        ("vars: {b: 1}\nsweep:\n- a: 1\n- {a: 1, b: 1}", "", "same as one on line 3"),
        ("sweep:\n  seed: 1\n  exclude: {sed: 1}", "", ':3: sweep.exclude.sed: unknown name "sed"'),
        ("sweep: [{seed: 1}, exclude: {sed: 1}]", "", 'Did you mean "seed"?'),
        ("sweep: {a: [1, 2], exclude: {a: 1}}", "--var=a=1", "sweep: every unit is excluded"),
        (f"sweep: {HUGE}", "", "it has 1,000,000,000,000 units, more than the limit of 100,000"),
        ("vars: {seed: 1}\nsweep: {sead: 2}", "", 'yaml:2: sweep.sead: nothing uses "sead". Did'),
        (GRID, "--sweep=sead=1,2", '--sweep: nothing uses "sead". Did you mean "seed"?'),
        (GRID, "--var=sead=1", 'Did you mean "seed"?'),
        (GRID + "name: a{{lr}}", "", "yaml:3: name: all units share this key, so it cannot depend"),
        (GRID + "vars: {o: '{{unit}}'}\noutputs: ['{{o}}']", "", "yaml:4: outputs: all units"),
        (
            TRAIN + "sweep: [{lr: 1, seed: 1}, {lr: 2}]",
            "",
            'not every row of the sweep sets "seed"',
        ),
        ("sweep:\n- resources: {memory: 1}", "", 'yaml:2: sweep.resources.memory: "1" has no unit'),
        ("sweep:\n- environment: {system: A}", "", 'yaml:2: sweep.environment.system: "A" is not'),
        ("sweep:\n- env: {A B: 1}", "", 'yaml:2: sweep.env.A B: "A B" is not a valid name'),
        ("sweep: {n: [1, 9]}\nresources: {cpus: '{{4 // n}}'}", "", "1 or more. (with n=9)"),
        ("sweep: {a: ['{{unit}}', '{{a}}']}", "", "a needs a"),
        ("", "--sweep=a", '--sweep: "a" has no values'),
        ("", "--sweep=a=1,", "has an empty value"),
        ("", "--sweep=a=[1,2", "never closed"),
        ("", "--sweep=1,2", "Write NAME=A,B"),
    ],
)
def test_a_wrong_sweep_gets_one_message(write, packjob, text, flags, message):
    write({"packjob.yaml": text, "train.py": ""})
    outcome = packjob("plan", *flags.split())
    assert (outcome.code, outcome.stderr.count("\n")) == (2, 1)
    assert message in outcome.stderr


@pytest.mark.parametrize(
    "values",
    [["[64,64]", "[8]"], ["f(g(1,2),[3,4])", "x"], ['{"a": 1, "b": 2}', "{}"], [":)", "a]", "b("]],
)
def test_a_flag_is_never_split_within_brackets(make, values):
    plan = make("command: a {{x}}", sweep=[f"x={', '.join(values)}"])
    assert [unit.vars["x"] for unit in plan.units] == values
