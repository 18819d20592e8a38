import pytest
from hypothesis import given
from hypothesis import strategies as st

from packjob.spec.parsing import quantities


@pytest.mark.parametrize(
    ("text", "mib"),
    [
        ("16G", 16384),
        ("16 GB", 16384),
        ("16GiB", 16384),
        ("1.5t", 1572864),
        ("1k", 1),
        (".5G", 512),
    ],
)
def test_a_size_counts_in_powers_of_1024_and_rounds_up(text, mib):
    assert quantities.mebibytes(text) == mib


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90m", 5400),
        ("1h30m", 5400),
        ("1.5 hours", 5400),
        ("01:30:00", 5400),
        ("1-00:00:01", 86401),
    ],
)
def test_a_time_is_read_in_each_usual_form(text, seconds):
    assert quantities.seconds(text) == seconds


@pytest.mark.parametrize(
    ("parse", "text", "remedy"),
    [
        (quantities.mebibytes, "16", "Write 16G or 16M"),
        (quantities.mebibytes, "1,5G", "1.5T"),
        (quantities.mebibytes, "0G", "not a size"),
        (quantities.mebibytes, "-1G", "not a size"),
        (quantities.seconds, "3", "Write 3h or 3m"),
        (quantities.seconds, "1:30", "1h30m or 1m30s"),
        (quantities.seconds, "3 weeks", "not a time limit"),
        (quantities.capability, "sm_80", "like 7.5"),
    ],
)
def test_an_unclear_quantity_is_refused_with_a_remedy(parse, text, remedy):
    with pytest.raises(ValueError, match=remedy):
        parse(text)


@pytest.mark.parametrize("mib", [1, 1536, 2048, 1 << 34])
def test_a_size_is_written_as_it_is_read(mib):
    assert quantities.mebibytes(quantities.size_text(mib)) == mib


@given(st.integers(0, 99), st.integers(0, 59), st.integers(1, 59))
def test_a_clock_and_its_words_agree(hours, minutes, seconds):
    total = hours * 3600 + minutes * 60 + seconds
    assert quantities.seconds(f"{hours}:{minutes:02}:{seconds:02}") == total
    assert quantities.seconds(f"{hours}h {minutes}m {seconds}s") == total


@given(st.text("0123456789.:-, dhmsGMB٣²", max_size=12))
def test_any_text_gives_a_positive_quantity_or_a_remedy(text):
    for parse in (quantities.mebibytes, quantities.seconds):
        try:
            outcome = parse(text) > 0
        except ValueError as error:
            outcome = "Write" in str(error)
        assert outcome
