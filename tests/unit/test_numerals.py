"""The number that a pattern gives is the one that the job printed last."""

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from packjob.runs.results import patterns
from packjob.runs.results.problems import Problems

USUAL = [r"loss ([\d.]+)", r"loss (\d+)", r"loss.*?([\d.]+)", r"loss.*(\d+)", r"loss (\S+)"]


def read(folder, pattern, text):
    (log := folder / "stdout").write_text(text)
    return patterns.read([log], patterns.compiled({"m": pattern}, []), Problems()).get("m")


@seed(1)
@given(
    value=st.floats(width=32),
    pattern=st.sampled_from([*USUAL, r"loss (?P<v>\d+\.\d+)", r"[(]?\(?loss (-?\d*\.\d+|\d+)"]),
    line=st.sampled_from(["loss %r", "loss %r.", "loss %r, fine", "loss tensor(%r)"]),
)
def test_any_float_comes_back_as_it_was_printed(tmp_path_factory, value, pattern, line):
    found = read(tmp_path_factory.getbasetemp(), pattern, f"loss 7.5\n{line % value}\n")
    assert repr(found) == repr(value)


@pytest.mark.parametrize(
    ("pattern", "line", "expected"),
    [
        (r"loss.*([\d.]+)", "loss 0.25.", "0.25"),
        (r"loss.*?([\d.]+)", "loss np.float64(0.25)", "0.25"),
        (r"loss.*(\d+)", "loss tensor(0.25, device='cuda:0')", "0.25"),
        (r"loss (\S+)", "loss tensor([0.25])", "0.25"),
        (r"loss.*?([\d.]+)", "loss NaN at step 100", "nan"),
        (r"loss.*?([\d.]+)", "loss info: 0.5, norm inf", "0.5"),
        (r"loss ([\d.]+)", "loss    nan", "nan"),
        (r"loss=(\d+\.\d{4})", "loss=-Infinity", "-inf"),
        (r"([\d.]+) sec", "1.5 sec\nINF sec", "inf"),
        (r"\bloss (\d+)", "loss 1\nloss -2", "-2"),
        (r"took ([\d.]+)ms", "took nanms", "nan"),
        (r"E ([\d.]+)", "E \u22121.5D-03", "-0.0015"),
        (r"tokens (\d+)", "tokens 1,234,567", "1234567"),
        (r"tokens ([\d,.]+)", "tokens 1,234.5, and more", "1234.5"),
        (r"^(\d+),", "100,200", "100"),
        (r"shape .(\d+)", "shape (128,256)", "128"),
        (r"loss ([\d.]+)", "loss 0.5,100", "0.5"),
        (r"acc (\d+)", "acc 0,93", "None"),
        (r"epoch (\d+)", "epoch 3-4", "3"),
        (r"epoch.*(\d+)", "epoch 3-14", "14"),
        (r"epoch (\d+)", "epoch 3/10", "3"),
        (r"epoch (\S+)", "epoch 3/10", "None"),
        (r"step.*?(\d+)", "step-100", "100"),
        (r"dx(-?\d+)", "dx-1.5", "-1.5"),
        (r"torch (\d+)", "torch 2.1.0", "2"),
        (r"torch ([\d.]+)", "torch 2.1.0", "None"),
        (r"on \d+-(\d+)", "on 2024-05-17", "5"),
        (r"commit (\d+)", "commit 12e4f", "12"),
        (r"size (\S+)", "size 5k", "None"),
        (r"loss.*?(\d+\.\d+)", "loss at step 10: 0.5", "0.5"),
    ],
)
def test_a_number_ends_where_a_reader_would_end_it(tmp_path, pattern, line, expected):
    assert str(read(tmp_path, pattern, line)) == expected
