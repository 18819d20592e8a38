import csv
import io
import json
import re
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import packjob.runs.results as package
from packjob.agent.metrics import printed
from packjob.agent.records import Exit
from packjob.api import results as api
from packjob.runs.results import chart, patterns, rows, unit_files
from packjob.runs.results.columns import Columns
from packjob.runs.results.problems import Problems
from packjob.runs.results.source import RunSource
from packjob.runs.results.unit_files import UnitFiles
from packjob.runs.run import Run
from packjob.store import snapshot

METRICS = "outputs/metrics.json"
LOSS = r"loss=loss (\S+)"


def record(code=0, seconds=2):
    return json.dumps(vars(Exit("u", 1, code, None, "node", 100, 100 + seconds)))


@pytest.fixture
def sources():
    return []


@pytest.fixture
def unit(write, sources):
    """Adds a unit with these files to the run. Its other keywords are its variables."""

    def add(files, ended="done", repeats=1, of_run="r2", **variables):
        name = f"u{len(sources)}"
        path = write({f"{name}/{file}": content for file, content in files.items()}) / name
        sources.append(UnitFiles(name, of_run, ended, 1.5, variables, repeats, path))

    return add


@pytest.fixture
def measured(unit):
    """Adds a unit with a repeat for each loss. None is a repeat that fails."""

    def add(*losses, **variables):
        files = {}
        for n, loss in enumerate(losses):
            files[f"repeat-{n}/exit.json"] = record(int(loss is None), seconds=n + 1)
            files[f"repeat-{n}/{METRICS}"] = json.dumps({"loss": 99 if loss is None else loss})
        unit(files, "failed" if None in losses else "done", len(losses), **variables)

    return add


@pytest.fixture
def results(packjob, sources, monkeypatch):
    def call(*words, planned=None):
        record = SimpleNamespace(plan=SimpleNamespace(swept=list(sources[0].vars)), earlier_code=[])
        units = [replace(each, patterns=planned or {}) for each in sources]
        monkeypatch.setattr(api, "find", lambda *_: [RunSource(Path())])
        monkeypatch.setattr(Run, "open", lambda path, *_: SimpleNamespace(record=record, path=path))
        monkeypatch.setattr(unit_files, "of_run", lambda _: units)
        return packjob("results", *words)

    return call


def each(outcome, field):
    return [row[field] for row in outcome.json["rows"]]


def test_each_unit_has_a_row_with_its_variables_and_metrics(unit, results):
    unit({METRICS: '{"val": {"acc": "0.9"}, "steps": 1200000}', "stdout": "loss 1e-3"}, lr="1e-2")
    unit({}, "queued", lr="0.1")
    assert results("--metric", LOSS).stdout == (
        "unit  lr    repeat  state   seconds  loss   val.acc  steps\n"
        "u0    1e-2  0       done    1.5      0.001  0.9      1200000\n"
        "u1    0.1   0       queued  1.5      -      -        -\n"
    )
    printed = results("--json").json["rows"]
    assert printed[1] == {
        "unit": "u1",
        "step": None,
        "reused_from": None,
        "run": "r2",
        "repeat": 0,
        "state": "queued",
        "seconds": 1.5,
        "vars": {"lr": "0.1"},
        "metrics": {"val.acc": None, "steps": None},
    }
    assert list(map(json.loads, results("--jsonl").stdout.splitlines())) == printed


def test_the_table_names_runs_only_if_there_are_several(unit, results):
    unit({}, of_run="r1")
    unit({})
    assert [line.split()[1] for line in results().stdout.splitlines()] == ["run", "r1", "r2"]


@pytest.mark.parametrize(
    ("state", "begun", "expected"),
    [
        ("done", [0, 0, 0], "done done done"),
        ("queued", [], "queued queued queued"),
        ("running", [0, None], "done running queued"),
        ("held", [0, None], "done held held"),
        ("failed", [0, 3], "done failed cancelled"),
        ("failed", [0, 0], "done failed cancelled"),
        ("failed", [0, None], "done failed cancelled"),
        ("failed", [], "failed cancelled cancelled"),
        ("cancelled", [0, 0, 0], "done done cancelled"),
        ("cancelled", [0, 143], "done cancelled cancelled"),
        ("cancelled", [0, None], "done cancelled cancelled"),
        ("lost", [0], "done lost lost"),
    ],
)
def test_every_repeat_has_a_true_state(unit, results, state, begun, expected):
    files = {f"repeat-{n}/stdout": "" for n in range(len(begun))}
    ended = {f"repeat-{n}/exit.json": record(c) for n, c in enumerate(begun) if c is not None}
    unit(files | ended, state, repeats=3)
    outcome = results("--json")
    assert each(outcome, "state") == expected.split()
    assert each(outcome, "seconds") == [2] * len(ended) + [None] * (3 - len(ended))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_is_read_however_it_was_saved(unit, results, encoding, newline):
    unit({METRICS: newline.join(["{", '"größe": -2,', '"b": true', "}"]).encode(encoding)})
    outcome = results("--json")
    assert each(outcome, "metrics") == [{"größe": -2, "b": None}]
    assert "metrics.json:3: b: true is not a number" in outcome.stderr


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        *(('"best"', '"best"'), ('[{"b": 1}]', "a list"), ("null", "null")),
        *(('"nano"', '"nano"'), ("1e999", '"1e999"'), ('"0,9"', '"0,9"'), (r'"\u001b"', r'"\x1b"')),
    ],
)
def test_a_value_that_is_no_number_is_named_with_its_line(unit, results, value, shown):
    unit({METRICS: f'{{"b": 1, "a": {{\n\n"b": {value}}}}}'})
    outcome = results("--json")
    assert each(outcome, "metrics") == [{"b": 1, "a.b": None}]
    assert f"u0/{METRICS}:3: a.b: {shown} is not a number." in outcome.stderr


@pytest.mark.parametrize(
    ("content", "printed"),
    [
        ("", ":1: not valid JSON"),
        ('{"a": 1,\n"b', ":2: not valid JSON: Unterminated string. "),
        ('{"a": 1}\n{"a": 2}', ":2: not valid JSON: Extra data"),
        ("[1]", ":1: a list is not an object"),
        ('{"a.b": 1,\n"a": {"b": 2}}', ":2: a.b is given twice"),
        ('{"a":' * 9 + "1" + "}" * 9, ":1: nested deeper than the limit of 8"),
        ("[" * 200_000, ": nested deeper than the limit of 8"),
        (" " * (9 << 20), ": larger than the limit of 8 MiB"),
    ],
    ids=range(8),
)
def test_a_damaged_file_costs_only_its_own_cells(unit, results, content, printed):
    unit({METRICS: content})
    unit({METRICS: '{"z": 1}'})
    outcome = results("--json")
    assert [metrics["z"] for metrics in each(outcome, "metrics")] == [None, 1]
    assert f"u0/{METRICS}{printed}" in outcome.stderr


def test_problems_are_summarised(unit, results):
    for _ in range(30):
        unit({METRICS: json.dumps({f"m{n}": "text" for n in range(12)})})
    printed = results().stderr.splitlines()
    assert len(printed) == 11
    assert printed[0].endswith("(29 more like it)")
    assert "And 60 more" in printed[-1]


def test_a_table_has_a_limit_of_metrics(unit, results):
    unit({METRICS: json.dumps({f"m{n}": n for n in range(501)})})
    outcome = results("--json")
    assert each(outcome, "metrics") == [{f"m{n}": n for n in range(500)}]
    assert "limit of 500 metrics" in outcome.stderr


@pytest.mark.parametrize(
    "log",
    [
        b"loss 3\nloss 2 loss 0.25\nbye\n",
        b"\rloss 3\rloss 0.25\r100%\r\n",
        b"\x1b[1mloss\x1b[0m \x1b[38;5;2m0.25\x1b(B\x1b[m\n",
        b"loss 0.25\x1b[2K\x1b[1G10/20",
        b"loss 0.25\b\b\b\b7\n\xff\xfe",
    ],
)
def test_the_last_match_wins_through_bars_and_colours(unit, results, log):
    unit({"stdout": log})
    assert each(results("--json", "--metric", LOSS), "metrics") == [{"loss": 0.25}]


@settings(max_examples=40)
@given(
    edge=st.sampled_from([0, printed.LONGEST_MATCH, 2 * printed.LONGEST_MATCH]),
    before=st.integers(0, 16),
    filler=st.sampled_from("x\n\r"),
)
def test_a_value_is_whole_wherever_a_block_ends(tmp_path_factory, edge, before, filler):
    log = tmp_path_factory.getbasetemp() / "stdout"
    lead = filler * (printed.BLOCK - edge - before)
    log.write_bytes(f"{lead}12\x1b[0m34.5 s{filler * 2 * printed.BLOCK}".encode())
    wanted = patterns.compile_all({"front": r"([\d.]+) s", "back": r"(\d[\d.]*)"}, [])
    assert patterns.read([log], wanted, Problems()) == {"front": 1234.5, "back": 1234.5}


def test_a_huge_line_is_read_in_little_memory(tmp_path):
    (log := tmp_path / "stdout").write_text("." * (8 << 20) + " loss 7 " + "." * (8 << 20))
    tracemalloc.start()
    found = patterns.read([log], patterns.compile_all({}, [LOSS]), Problems())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == {"loss": 7}
    assert peak < 1 << 20


def test_a_match_that_is_no_number_is_named_with_its_line(unit, results):
    unit({"stdout": "loss 1\r50%\r\n" * 9999 + "loss 1.2.3\n"})
    outcome = results("--json", "--metric", LOSS, "--metric", r"acc=acc (\S+)")
    assert each(outcome, "metrics") == [{"loss": None, "acc": None}]
    assert 'u0/stdout:10000: loss: "1.2.3" is not a number' in outcome.stderr
    assert r'acc: no line of stdout matches "acc (\S+)"' in outcome.stderr


def test_the_lowest_task_with_a_match_wins(unit, results):
    logs = {0: "hello", 2: "loss 2", 10: "loss 10"}
    unit({f"repeat-0/task-{k}/stdout": log for k, log in logs.items()}, repeats=2)
    assert each(results("--json", "--metric", LOSS), "metrics") == [{"loss": 2}, {"loss": None}]


def test_a_flags_pattern_beats_the_plans_which_beats_the_file(unit, results):
    unit({METRICS: '{"loss": 1}', "stdout": "cost 2 loss 3"})
    planned = {"loss": r"cost (\d)"}
    assert each(results("--json", planned=planned), "metrics") == [{"loss": 2}]
    assert each(results("--json", "--metric", LOSS, planned=planned), "metrics") == [{"loss": 3}]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["lr"], "u1 u3 u2 u0"),
        (["-loss"], "u2 u0 u3 u1"),
        (["loss", "lr"], "u3 u0 u2 u1"),
        (["net"], "u3 u1 u2 u0"),
    ],
)
def test_sorting_takes_numbers_as_numbers_and_missing_values_last(unit, results, keys, expected):
    unit({METRICS: '{"loss": 9}'}, lr="10", net="vgg")
    unit({}, lr="1e-3", net="res50")
    unit({METRICS: '{"loss": 10}'}, lr="2", net="res101")
    unit({METRICS: '{"loss": 9}'}, lr="0.01", net="res18")
    flags = [word for key in keys for word in ("--sort", key)]
    assert each(results("--json", *flags), "unit") == expected.split()


def test_a_group_counts_only_the_repeats_that_are_done(measured, results):
    measured(1, 7, 2, lr="1")
    measured(4, 5, None, lr="2")
    assert results("--group", "--sort", "-loss").stdout == (
        "unit  lr  state   done  seconds     loss\n"
        "u1    2   failed  2/3   1.5 [1, 2]  4.5 [4, 5]\n"
        "u0    1   done    3/3   2 [1, 3]    2 [1, 7]\n"
    )
    assert results("--group", "--csv").stdout.splitlines()[::2] == [
        "unit,run,state,done,total,lr,seconds,loss,min(seconds),max(seconds),min(loss),max(loss)",
        "u1,r2,failed,2,3,2,1.5,4.5,1.0,2.0,4,5",
    ]


def test_by_merges_the_units_that_agree(measured, results):
    measured(1, 2, lr="1", seed="1")
    measured(0, 0, lr="2", seed="1")
    measured(9, "text", lr="1", seed="2")
    first, _ = results("--by", "lr", "--json").json["rows"]
    assert (first["unit"], first["vars"], first["metrics"]) == ("lr=1", {"lr": "1"}, {"loss": 2})
    assert first["metrics_spread"] == {"loss": {"median": 2, "min": 1, "max": 9, "count": 3}}
    assert results("--by", "lr").stdout.splitlines()[:2] == [
        "lr  state  done  seconds     loss",
        "1   done   4/4   1.5 [1, 2]  2 [1, 9] n=3",
    ]


def test_columns_of_one_name_are_kept_apart(unit, results):
    unit({METRICS: '{"lr": 2, "seconds": 3, "vars": {"lr": 4}}'}, lr="1", state="x")
    unit({METRICS: '{"lr": 1}'}, lr="2", state="y")
    assert results("--csv").stdout.splitlines()[:2] == [
        "unit,run,repeat,state,vars.lr,vars.state,seconds,metrics.lr,metrics.seconds,metrics.vars.lr",
        "u0,r2,0,done,1,x,1.5,2,3,4",
    ]
    assert each(results("--json", "--sort", "metrics.lr"), "unit") == ["u1", "u0"]
    assert "Write vars.lr or metrics.lr." in results("--sort", "lr").stderr


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        *(("=1+1", "'=1+1"), (" @x", "' @x"), ("-1+2", "'-1+2"), ("a;=b", "a;'=b")),
        *(("\t=1", r"\t=1"), ("-1e-3", "-1e-3"), ('a,"b"', 'a,"b"')),
    ],
)
def test_csv_holds_no_formula(unit, results, value, cell):
    unit({METRICS: '{"=cmd()": -0.5}'}, v=value)
    (row,) = csv.DictReader(io.StringIO(results("--csv").stdout))
    assert (row["v"], row["'=cmd()"]) == (cell, "-0.5")


def test_a_jobs_text_cannot_steer_the_terminal(unit, results):
    unit({METRICS: r'{"\u001b[2J\ud800": 1}'}, v="a\nb")
    header, row = results().stdout.splitlines()
    assert (header.split()[-1], row.split()[1]) == (r"\x1b[2J\ud800", r"a\nb")


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        ("--sort -los", '--sort: there is no column "los". Did you mean "loss"?'),
        ("--by loss", '--by: there is no variable "loss". Choose from: lr.'),
        ("--metric loss", '--metric: "loss" is not NAME=PATTERN.'),
        ("--metric a=(", "--metric a: not a regular expression"),
        ("--metric a=(?u)(?a)(b)", "--metric a: not a regular expression"),
        ("--metric a=b", "--metric a: the pattern has 0 groups."),
        ("--csv --json", "exclude each other"),
        ("--y loss", "Add --plot FILE."),
        ("--plot a.jpg", "End it in .png, .svg or .pdf."),
        ("--plot no/a.png", "there is no folder no."),
        ("--plot a.png --y lr", '--y: there is no metric "lr".'),
    ],
)
def test_a_wrong_flag_is_refused_with_a_remedy(measured, results, words, printed):
    measured(1, 2, lr="1")
    outcome = results(*words.split())
    assert (outcome.code, outcome.stdout) == (2, "")
    assert printed in outcome.stderr


def charted(sources):
    found = rows.gather(sources, {}, Problems())
    return chart.build(found, Columns.of(found), list(sources[0].vars), None, None)


def test_a_chart_has_a_line_for_each_other_value_and_notes_what_failed(measured, sources):
    measured(3, 5, mpi="a", ranks="2", cpus="24")
    measured(8, 8, mpi="a", ranks="1", cpus="48")
    measured(6, None, mpi="b", ranks="1", cpus="48")
    measured(None, None, mpi="b", ranks="2", cpus="24")
    drawn = charted(sources)
    assert (drawn.x.label, drawn.y) == ("ranks", "loss")
    assert {
        label: [(point.x, point.spread and point.spread.median) for point in points]
        for label, points in drawn.lines.items()
    } == {"mpi=a": [(1, 8), (2, 4)], "mpi=b": [(1, 6), (2, None)]}
    assert drawn.notes == [
        "mpi=b,ranks=1: 1 of 2 repeats (failed)",
        "mpi=b,ranks=2: no value (failed)",
    ]


@pytest.mark.parametrize(
    ("typed", "scale"),
    [
        *(("1 2 4", "log"), ("1e-4 3e-4 0.001 3e-3", "log"), ("1 2 3 4", "linear")),
        *(("0 1 10 100", "symlog"), ("1 auto", "categories"), ("3.1 3.10", "categories")),
    ],
)
def test_the_axis_suits_the_values(unit, sources, typed, scale):
    for value in typed.split():
        unit({}, v=value)
    assert charted(sources).x.scale == scale


def test_a_plot_shows_text_as_it_was_typed(measured, results, write):
    measured(1, 2, net="$x$", _opt=r"$\oops$")
    measured(3, None, net="$x$", _opt="b")
    measured(4, 5, net="模型", _opt="b")
    assert results("--plot", "a.svg").stderr == "Drew loss against net in a.svg\n"
    texts = re.findall(r">([^<]+)</text>", (write({}) / "a.svg").read_text())
    assert {"$x$", r"_opt=$\oops$", "_opt=b,net=$x$: 1 of 2 repeats (failed)"} <= set(texts)


@pytest.mark.parametrize(("kind", "magic"), [("png", b"PNG"), ("svg", b"xml"), ("pdf", b"PDF")])
def test_a_plot_replaces_only_another_unless_forced(measured, results, write, kind, magic):
    measured(1, 2)
    path = write({f"a.{kind}": "mine"}) / f"a.{kind}"
    assert "--force" in results("--plot", path.name).stderr
    assert path.read_text() == "mine"
    assert results("--plot", path.name, "--force").code == 0
    assert results("--plot", path.name).code == 0
    assert magic in path.read_bytes()[:8]


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_a_plot_does_not_change_the_projects_code(measured, results, write, kind):
    measured(1, 2)
    project = write({f"mine.{kind}": "mine"})
    assert results("--plot", f"a.{kind}").code == 0
    names = [member.name for member in snapshot.select(project, ())]
    assert [name for name in names if name.endswith(kind)] == [f"mine.{kind}"]
    assert (project / f"a.{kind}").exists()


def test_with_nothing_to_draw_the_table_is_still_printed(unit, results, write):
    unit({}, "failed")
    outcome = results("--plot", "a.png")
    assert (outcome.code, list(write({}).iterdir())) == (1, [])
    assert "failed" in outcome.stdout
    assert "no repeat is done with a value of seconds" in outcome.stderr


def test_a_value_too_large_for_an_axis_is_refused(measured, results):
    measured(1.7e308, 1.5e308)
    assert each(results("--group", "--json"), "metrics") == [{"loss": 1.6e308}]
    assert "loss has a value beyond 1e+300" in results("--plot", "a.png").stderr


def test_only_a_plot_needs_matplotlib(unit, results, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "packjob.runs.results.drawing", raising=False)
    monkeypatch.delattr(package, "drawing", raising=False)
    unit({})
    assert results().code == 0
    assert "packjob[plot]" in results("--plot", "a.png").stderr


NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize(("key", "best"), [("loss", [1, 2]), ("-loss", [2, 1])])
def test_nan_and_inf_never_rank_as_best(unit, results, key, best):
    unit({})
    for value in ("NaN", "2", "-Infinity", "1", '"inf"'):
        unit({METRICS: f'{{"loss": {value}}}'})
    losses = [metrics["loss"] for metrics in each(results("--json", "--sort", key), "metrics")]
    assert losses == [*best, "nan", "-inf", "inf", None]


def test_a_group_shows_a_repeat_that_diverged(measured, results):
    measured(0.1, NAN, 0.2, lr="1")
    measured(0.5, 0.6, 0.7, lr="2")
    measured(0.1, 0.1, INF, lr="3")
    outcome = results("--json", "--group", "--sort", "loss")
    assert each(outcome, "metrics") == [{"loss": 0.6}, {"loss": "nan"}, {"loss": "inf"}]
    assert each(outcome, "metrics_spread")[2]["loss"]["max"] == "inf"
    assert "nan [0.1, 0.2]" in results("--group").stdout


@pytest.mark.parametrize("other", [0.5, -INF])
def test_a_plot_notes_what_diverged(measured, results, tmp_path, other):
    measured(0.1, NAN, lr="1")
    measured(other, other, lr="2")
    assert results("--plot", str(picture := tmp_path / "loss.svg")).code == 0
    assert "lr=1: nan" in picture.read_text()
