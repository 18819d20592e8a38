"""Ranges, random search, and variables with dots in their names."""

import json
import math
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from packjob.errors import InputError
from packjob.spec.sweeps.ranges import Distribution

COMMAND = "command: python train.py {{lr}} {{seed}}\n"
SEARCH = COMMAND + "sweep: {lr: {log_uniform: [1e-5, 1e-2]}, seed: {range: [0, 2]}}\n"


def values(planned, name):
    return [unit.vars[name] for unit in planned.units]


def test_each_sample_is_combined_with_every_value_of_a_range(make):
    planned = make(SEARCH + "samples: 2")
    assert values(planned, "seed") == ["0", "1", "0", "1"]
    # Earlier runs are matched by these, so no release may change them.
    assert values(planned, "lr") == ["0.00863646", "0.00863646", "1.25e-05", "1.25e-05"]


def test_the_flags_and_both_places_of_samples_draw_the_same(make):
    flags = ["lr=log_uniform(1e-5, 1e-2)", "seed=range(2)"]
    inside = SEARCH.replace("2]}}", "2]}, samples: 3}")
    plans = [make(SEARCH + "samples: 3"), make(COMMAND, sweep=flags, samples="3"), make(inside)]
    assert len({tuple(unit.hash for unit in each.units) for each in plans}) == 1


def test_more_samples_and_another_distribution_keep_the_earlier_draws(make):
    few = values(make(SEARCH + "samples: 3"), "lr")
    more = make(SEARCH + "samples: 3", sweep=["decay=uniform(0,1)"], samples="9")
    assert values(more, "lr")[:6] == few
    assert len(set(values(more, "decay"))) == 9


def test_a_pinned_variable_is_not_drawn(make):
    assert values(make(SEARCH, var=["lr=0.1"]), "lr") == ["0.1", "0.1"]


@given(st.floats(1e-9, 1e9), st.floats(1e-8, 1e6), st.booleans())
def test_draws_are_distinct_and_within_their_limits(low, width, is_log):
    drawn = list(map(float, Distribution(low, high := low * (1 + width), is_log).draws("x", 50)))
    assert len(set(drawn)) == 50
    assert all(low <= value <= high for value in drawn)


def test_log_uniform_is_even_in_the_exponent():
    exponents = [math.log10(float(it)) for it in Distribution(1e-8, 1, True).draws("lr", 4000)]
    assert statistics.quantiles(exponents) == pytest.approx([-6, -4, -2], abs=0.2)


def test_quotes_keep_a_range_as_text_and_samples_alone_is_a_variable(make):
    assert values(make("command: echo {{k}}", sweep=['k="range(2)",range(5,9,2)']), "k") == [
        *("range(2)", "5", "7")
    ]
    assert values(make("command: echo {{samples}}\nsweep: {samples: 7}"), "samples") == ["7"]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("{uniform: [1, 1]}", "larger than the first"),
        ("{uniform: [0, inf]}", "both finite"),
        ("{uniform: [0]}", "expected two numbers"),
        ("{log_uniform: [0, 1]}", "above 0"),
        ("{loguniform: [1, 2]}", 'Did you mean "log_uniform"'),
        ("{range: [0, 0.5]}", "expected whole numbers"),
        ("{range: [0, 5, 0]}", "expected whole numbers"),
        ("{range: [5, 5]}", "no values"),
        ("{range: [0, 1000000000000000000000]}", "more than 100,000"),
        ("{uniform: [0, 1]}", "Add `samples: 20`"),
    ],
)
def test_a_wrong_range_is_explained(make, written, message):
    with pytest.raises(InputError, match=f"packjob.yaml:2: sweep.*{message}"):
        make(f"command: echo {{{{x}}}}\nsweep: {{x: {written}}}")


def test_a_distribution_without_samples_is_quoted_as_it_was_typed(make):
    with pytest.raises(InputError, match=r"drawn at random by loguniform\(1e-5,1e-2\), and"):
        make("command: echo {{lr}}", sweep=["lr=loguniform(1e-5,1e-2)"])


def test_samples_without_a_distribution_are_refused(packjob):
    outcome = packjob("plan", "--sweep=x=1,2", "--samples=5", "echo", "{{x}}")
    assert (outcome.code, "--samples: the sweep has no distribution" in outcome.stderr) == (2, True)


def test_a_name_may_have_dots(packjob):
    words = ["optim.lr={{optim.lr}}", "{{ optim.lr * 2 }}", "{{ 'a.b' ~ optim.lr }}", "{{x.y}}"]
    planned = json.loads(packjob("plan", "--json", "--sweep=optim.lr=0.5", "echo", *words).stdout)
    (unit,) = planned["units"]
    assert unit["name"] == "optim.lr=0.5"
    assert unit["command"] == ["echo", "optim.lr=0.5", "1.0", "a.b0.5", "{{x.y}}"]
