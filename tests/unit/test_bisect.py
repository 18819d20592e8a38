"""The search of `bisect`, and how it takes commands apart."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packjob.checks.bisect.commands import Command
from packjob.checks.bisect.outcomes import Criterion
from packjob.checks.bisect.search import Search, Verdict
from packjob.checks.bisect.variables import Variables
from packjob.errors import InputError

PACKAGES = [f"p{n}" for n in range(9)]
COMMITS = [f"c{n}" for n in range(20)]
ROW = [*PACKAGES, *COMMITS, "lr", "seed"]


def search(is_bad, is_skipped=lambda mixture: False, at_once=4):
    rounds = []

    def judge(mixture):
        if is_skipped(mixture):
            return Verdict.SKIPPED
        return Verdict.BAD if is_bad(mixture) else Verdict.GOOD

    def test(mixtures):
        rounds.append(mixtures)
        return list(map(judge, mixtures))

    return Search(test, ROW, COMMITS, at_once).run(), rounds


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sets(st.sampled_from([*PACKAGES, "lr", "seed"]), max_size=3),
    st.sets(st.sampled_from(COMMITS), max_size=1),
    st.integers(1, 6),
)
def test_exactly_the_changes_that_are_bad_together_are_named(others, commit, at_once):
    causes = others | commit or {"lr"}
    found, rounds = search(causes.issubset, at_once=at_once)
    assert set(found.causes) == causes
    tried = [mixture for each in rounds for mixture in each]
    assert len(set(tried)) == len(tried)
    assert max(map(len, rounds)) <= at_once
    assert len(rounds) <= 7 * len(causes)


@pytest.mark.parametrize("cause", ROW)
@pytest.mark.parametrize("pair", [("p2", "p6"), ("p4", "c7"), ("c12", "seed")])
def test_two_changes_that_only_work_together_do_not_hide_the_cause(cause, pair):
    found, _ = search(lambda it: cause in it, lambda it: (pair[0] in it) != (pair[1] in it))
    needed = set(pair) if cause in pair else {cause}
    if cause in COMMITS:  # a commit brings the earlier ones with it
        earlier = COMMITS[: COMMITS.index(cause)]
        needed |= set(pair) - set(COMMITS) if set(pair) & set(earlier) else set()
    assert set(found.causes) == needed


@pytest.mark.parametrize(("cause", "untested"), [(3, []), (7, range(5, 10)), (15, [])])
def test_commits_that_cannot_be_tested_are_named_only_if_they_may_be_the_cause(cause, untested):
    found, _ = search(lambda it: f"c{cause}" in it, lambda it: "c5" in it and "c10" not in it)
    assert found.causes == ["c10" if untested else f"c{cause}"]
    assert found.untested == [f"c{n}" for n in untested]


def mixtures(before, after, old=None, new=None):
    """Each difference's names, with the command that has only that difference."""
    variables = Variables(old or {}, new or {})
    command = Command(shlex.split(before), shlex.split(after), variables)

    def mixed(applied):
        return shlex.join(command.mixed(applied, variables.values(applied)))

    differences = [*variables.differences, *command.differences]
    assert (mixed(set()), mixed(set(differences))) == (before, after)
    return [("+".join(change.name for change in each), mixed({each})) for each in differences]


def test_each_option_of_a_command_is_a_difference():
    assert mixtures("a.py x=1 --lr 0.1 --old", "a.py x=2 --lr -2 --amp --size 3 4") == [
        ("command", "a.py x=2 --lr 0.1 --old"),
        ("command", "a.py x=1 --lr -2 --old"),
        ("command", "a.py x=1 --lr 0.1 --amp"),
        ("command", "a.py x=1 --lr 0.1 --old --size 3 4"),
    ]


def test_variables_with_equal_values_are_told_apart_by_the_name_before_them():
    old, new = {"depth": "1", "seed": "1", "x": "1"}, {"depth": "2", "seed": "2", "x": "10"}
    assert mixtures(
        "sh -c 'a --depth 1 seed=1 -n 1'", "sh -c 'a --depth 2 seed=2 -n 10'", old, new
    ) == [
        ("depth", "sh -c 'a --depth 2 seed=1 -n 1'"),
        ("seed", "sh -c 'a --depth 1 seed=2 -n 1'"),
        ("x", "sh -c 'a --depth 1 seed=1 -n 10'"),
    ]


def test_variables_that_cannot_be_told_apart_are_one_difference():
    assert mixtures("a 1 1", "a 2 2", {"m": "1", "n": "1"}, {"m": "2", "n": "2"}) == [
        ("m+n", "a 2 2")
    ]


@pytest.mark.parametrize("text", ["accuracy", "1 > 0", "accuracy >", "accuracy = 1", ""])
def test_a_condition_has_to_compare_a_metric(text):
    with pytest.raises(InputError, match="is not a condition on a metric"):
        Criterion.parse(text, [])
