from dataclasses import dataclass

import pytest

from packjob import migrations, records
from packjob.errors import NewerFormatError


@dataclass
class Limits:
    memory_mib: int


@pytest.fixture
def file(tmp_path, monkeypatch):
    steps = {
        ("limits.json", 1): lambda data: {"gib": data["size"]},
        ("limits.json", 2): lambda data: {"memory_mib": data["gib"] * 1024},
    }
    monkeypatch.setattr(migrations, "STEPS", steps)
    return tmp_path / "limits.json"


@pytest.mark.parametrize(
    "text",
    ['{"version": 1, "size": 2}', '{"version": 2, "gib": 2}', '{"version": 3, "memory_mib": 2048}'],
)
def test_each_earlier_format_is_upgraded_as_it_is_read(file, text):
    file.write_text(text)
    assert records.read(file, Limits, 3, "") == Limits(2048)
    assert file.read_text() == text


def test_a_later_format_is_refused(file):
    file.write_text('{"version": 4, "memory_mib": 1}')
    with pytest.raises(NewerFormatError):
        records.read(file, Limits, 3, "")
