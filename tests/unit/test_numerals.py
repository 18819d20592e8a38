"""The number that a pattern gives is the one that the job printed last."""

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from packjob.runs.results import patterns
from packjob.runs.results.problems import Problems

USUAL = [r"loss ([\d.]+)", r"loss (\d+)", r"loss.*?([\d.]+)", r"loss.*(\d+)", r"loss (\S+)"]


def read(folder, pattern, text):
    (log := folder / "stdout").write_text(text)
    return patterns.read([log], patterns.compile_all({"m": pattern}, []), Problems()).get("m")


@seed(1)
@given(
    value=st.floats(width=32),
    pattern=st.sampled_from([*USUAL, r"loss (?P<v>\d+\.\d+)", r"[(]?\(?loss (-?\d*\.\d+|\d+)"]),
    line=st.sampled_from(["loss %r", "loss %r.", "loss %r, fine", "loss tensor(%r)"]),
)
def test_any_float_comes_back_as_it_was_printed(tmp_path_factory, value, pattern, line):
    found = read(tmp_path_factory.getbasetemp(), pattern, f"loss 7.5\n{line % value}\n")
    assert repr(found) == repr(value)


@seed(1)
@given(
    value=st.floats(),
    other=st.floats(),
    form=st.sampled_from(["%r", "%g", "%.3e", "tensor(%r)", "tensor(%r, device='cuda:0')"]),
    number=st.sampled_from([r"[\d.]+", r"\d+\.\d+", r"[0-9]+\.[0-9]{1,4}", r"\d+(?:\.\d+)?"]),
    shape=st.sampled_from(["^7 V$", "loss V acc", "train O val V", "^O V$", "val V, train O$"]),
)
def test_the_last_line_counts_whatever_form_its_numbers_have(
    tmp_path_factory, value, other, form, number, shape
):
    pattern = shape.replace("O", number).replace("V", f"({number})").replace("7", r"\d+")
    line = shape.strip("^$").replace("O", "{}").replace("V", "{v}")
    text = f"{line.format(1.5, v=7.5)}\n{line.format(form % other, v=form % value)}\n"
    expected = float((form if "tensor" not in form else "%r") % value)
    found = read(tmp_path_factory.getbasetemp(), pattern, text)
    assert float(found) == expected or str(found) == str(expected) == "nan"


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
        (r"^\d+ ([\d.]+)$", "6 0.1\n7 3.9e-08", "3.9e-08"),
        (r"loss ([\d.]+) acc", "loss 0.5 acc, loss 3.2e-05 acc", "3.2e-05"),
        (r"(?i)LOSS ([\d.]+) acc", "loss 3.2e-05 acc", "3.2e-05"),
        (r"loss.*: (\d+)$", "loss a: 1\nloss a: 0.5", "0.5"),
        (r"tokens (\d+) seen", "tokens 9 seen\ntokens 1,234 seen", "1234"),
        (r"train [\d.]+.*?([\d.]+)", "train 3e-05 val 0.5 step 10", "0.5"),
        (r"(\d+\.\d{4})", "0.1234\ntook 1.5 s for 3 epochs", "0.1234"),
        (r"loss.*?(\d+\.\d+)", "loss 0.5\nloss plot 3 saved", "0.5"),
        (r"(?<=\d: )(\d+)|never", "1: 5", "5"),
        (r"loss.*?(\d+\.\d+)", "loss at step 10: 0.5", "0.5"),
    ],
)
def test_a_number_ends_where_a_reader_would_end_it(tmp_path, pattern, line, expected):
    assert str(read(tmp_path, pattern, line)) == expected
