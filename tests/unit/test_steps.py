"""Reading `steps`, and the links between their units."""

from textwrap import dedent

import pytest

from packjob.agent.metrics import scores
from packjob.backends.batch.conditions import Condition, Conditions
from packjob.backends.dependencies import Dependency
from packjob.build.lock import environment_spec
from packjob.errors import InputError
from packjob.spec import pipelines
from packjob.spec.flags import Flags, lists, pairs
from packjob.spec.project import Overrides, Project
from packjob.spec.site import Site
from packjob.spec.step_graph import Graph


@pytest.fixture
def planned(write):
    def plan(text, *command, var=(), sweep=(), steps=(), **flags):
        overrides = Overrides(pairs("--var", var), sweep=lists(sweep))
        project = Project.load(write({"packjob.yaml": dedent(text)}), overrides)
        return pipelines.make(project, Site(), Flags.parse(flags), command, steps)

    return plan


def names(plan):
    return [unit.name for unit in plan.units]


def test_a_step_overrides_tables_by_key_and_replaces_all_else(planned):
    first, second = planned("""
        command: x {{n}}
        resources: {cpus: 2, memory: 1G}
        inputs: [a]
        sweep: {n: [1, 2]}
        steps:
          first: {resources: {cpus: 4}, inputs: [b], sweep: null, vars: {n: 0}}
          second: {resources: null}
    """).by_step()
    assert (names(first), first.inputs, first.units[0].command) == (["first"], ["b"], ["x", "0"])
    assert (names(second), second.inputs) == (["second,n=1", "second,n=2"], ["a"])
    requests = [plan.units[0].resources for plan in (first, second)]
    assert [(it.cpus, it.memory_mib) for it in requests] == [(4, 1024), (2, 1024)]


def test_steps_are_ordered_by_their_needs_and_step_takes_only_what_is_needed(planned):
    text = "command: x\nsteps: {c: {after: b}, other: {}, b: {inputs: step:a/f}, a: {}}"
    assert names(planned(text)) == ["a", "b", "c", "other"]
    assert names(planned(text, steps=["b"])) == ["a", "b"]


def test_a_flags_variable_goes_to_the_steps_that_use_it(planned):
    text = "vars: {e: 1}\nsteps: {a: {command: x}, b: {command: 'y {{lr}} {{e}} {{tag}}'}}"
    plan = planned(text, sweep=["lr=1,2"], var=["tag=t", "e=5"])
    assert [(unit.name, unit.command) for unit in plan.units] == [
        ("a", ["x"]),
        ("b,lr=1", ["y", "1", "5", "t"]),
        ("b,lr=2", ["y", "2", "5", "t"]),
    ]


def test_a_command_on_the_command_line_runs_alone(planned):
    plan = planned("resources: {cpus: 3}\nsteps: {a: {command: x}}", "nproc")
    assert (plan.steps, plan.units[0].command, plan.units[0].resources.cpus) == ([], ["nproc"], 3)


def test_a_steps_own_environment_has_a_name_of_its_own(write):
    text = "command: x\nenvironment: {python: '3.12'}\nsteps: {a: {}, b: {environment: {conda: r}}}"
    specs = environment_spec.of_project(Project.load(write({"packjob.yaml": text})))
    keys = {spec.name: (spec.keys.python, spec.keys.conda) for spec in specs}
    assert keys == {"default": ("3.12", []), "conda=r": ("3.12", ["r"])}


@pytest.mark.parametrize(
    ("keys", "sources", "places"),
    [
        ("sweep: {y: [4], x: [2]}", ["a,x=2,y=4"], ["f"]),
        ("sweep: {x: [2]}", ["a,x=1,y=4", "a,x=2,y=4"], ["a/x=1,y=4/f", "a/x=2,y=4/f"]),
        ("best: {step: a, max: m}", ["a,x=1,y=4", "a,x=2,y=4"], ["f"]),
    ],
)
def test_a_unit_takes_from_the_matching_one_from_all_or_from_the_best(
    planned, keys, sources, places
):
    steps = f"{{a: {{sweep: {{x: [1, 2], y: [4]}}}}, b: {{inputs: step:a/f, {keys}}}}}"
    plan = planned(f"command: x\nsteps: {steps}")
    (link,) = Graph(plan).links["b"]
    assert (list(link.sources(plan.units[-1].name)), link.destinations) == (sources, places)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (
            "a: {after: b}\n  b: {inputs: step:a/f}",
            ":4: inputs: the steps form a cycle: a needs b needs a",
        ),
        ("a: {after: a}", "cycle: a needs a"),
        (
            "train: {}\n  b: {after: trian}",
            ':4: after: there is no step "trian". Did you mean "train"',
        ),
        ("a: {inputs: step:b/f}", 'inputs: there is no step "b"'),
        ("a: {}\n  b: {best: {step: a, max: m}}", "b takes no file from a"),
        (
            "a: {}\n  b: {inputs: step:a/f, best: {step: a, max: m}}",
            "a has no sweep to choose from",
        ),
        ("a: {best: {step: a, max: m, min: m}}", "expected one of `max` and `min`"),
        ("a: {repeat: 2}\n  b: {inputs: step:a/f}", "each repeat of a has outputs of its own"),
        ("a: {sweep: {n: [1]}}\n  b: {inputs: step:a/f, sweep: {n: [2]}}", "has no unit n=2"),
        ("a: {}\n  b: {}\n  c: {inputs: [step:a/f, step:b/f]}", "would both be at f"),
        ("a: {inputs: step:b/../f}", "names no output of a step"),
        ("a: {code: ../x}", "is not in the project"),
        ("a: {comand: x}", ':3: comand: unknown key. Did you mean "command"'),
        ("a: {steps: {}}", "unknown key"),
        ("a: {command: null}", "the step a has nothing to run"),
        ("- a", "expected a table of steps by name"),
        ("a b: {}", "start a step's name with a letter"),
        ("a: {}\n  A: {}", "only in case"),
        ("a: python a.py", "expected the step's keys"),
    ],
)
def test_a_mistake_in_the_steps_is_named(planned, steps, message):
    with pytest.raises(InputError) as raised:
        planned(f"command: x\nsteps:\n  {steps}")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("keys", "message"),
    [("code: [a]", "It belongs in a step"), ("inputs: step:a/f", "only a step can take step:a/f")],
)
def test_a_steps_keys_are_refused_in_a_plain_job(planned, keys, message):
    with pytest.raises(InputError, match=message):
        planned(f"command: x\n{keys}")


def test_an_input_that_the_outputs_do_not_keep_gets_a_warning(planned):
    inputs = "[step:a/data/x, step:a/data, step:a/out, step:a/dat]"
    plan = planned(
        f"command: x\nsteps: {{a: {{outputs: [data/, out/m]}}, b: {{inputs: {inputs}}}}}"
    )
    assert list(pipelines.warnings(plan)) == ["b takes dat, which is not among the `outputs` of a."]


def test_an_array_waits_by_index_only_for_an_array_that_it_matches_whole():
    ids = {0: "7_0", 1: "7_1", 2: "8_0", 3: "8_1", 4: "8_2"}
    pairs = {1: 0, 2: 1, 3: 2, 4: 4}
    paired = Dependency("b", dict.fromkeys(pairs.values(), "u"), pairs)
    conditions = Conditions([paired], lambda _: ids)
    spans = [(position, conditions.span(position, 5 - position)) for position in (0, 1, 3, 4)]
    assert [(count, conditions.of(position, count)) for position, count in spans] == [
        (1, Condition([], [])),
        (2, Condition([], ["7"])),
        (1, Condition(["8_0"], [])),
        (1, Condition(["8_2"], [])),
    ]
    shared = Conditions([Dependency("b", dict.fromkeys([0, 1, 3], "u"))], lambda _: ids)
    assert shared.of(0, 9) == Condition(["7", "8_1"], [])


def test_scores_are_read_as_results_reads_them_and_nan_is_none(tmp_path):
    (tmp_path / "outputs").mkdir()
    written = '{"eval": {"f1": "0.5"}, "loss": 9, "bad": NaN, "text": "x"}'
    (tmp_path / "outputs/metrics.json").write_text(written, "utf-8-sig")
    (log := tmp_path / "stdout").write_text("loss 0.3 \nloss 3.2e-05 \n")
    wanted = dict.fromkeys(["eval.f1", "bad", "text", "absent"]) | {"loss": r"loss ([\d.]+) "}
    scores.save(wanted, tmp_path, [log])
    assert (tmp_path / "scores.tsv").read_text() == "eval.f1\t0.5\nloss\t3.2e-05\n"
