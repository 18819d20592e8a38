import pytest

from packjob.build.archives.entries import File, Folder, Link
from packjob.checks import diff
from packjob.checks.files import Listing, compare
from packjob.checks.subjects import Part, Subject

SAME = File.from_bytes("a", b"1")


@pytest.mark.parametrize(
    ("first", "second", "kinds"),
    [
        ([SAME], [SAME], []),
        ([SAME], [File.from_bytes("a", b"2")], ["content"]),
        ([SAME], [File.from_bytes("a", b"1", 0o755)], ["mode"]),
        ([SAME], [Folder("a")], ["type"]),
        ([Link("a", "b")], [Link("a", "c")], ["link"]),
        ([SAME], [File.from_bytes("b", b"1")], ["missing", "extra"]),
    ],
)
def test_each_kind_of_difference_is_told_apart(first, second, kinds):
    assert [each.kind for each in compare(Listing().add(first), Listing().add(second))] == kinds


def test_a_file_belongs_to_the_wheel_that_records_it_and_else_to_its_layer():
    record = File.from_bytes("env/site/toy-1.0.dist-info/RECORD", b"toy/a.py,,\n../bin/toy,,\n")
    paths = ["env/site/toy/__pycache__/a.cpython-312.pyc", "env/bin/toy", "env/other"]
    listing = Listing().add([record, *(File.from_bytes(path, b"") for path in paths)], "the layer")
    assert list(map(listing.owner, paths)) == ["toy 1.0", "toy 1.0", "the layer"]


def test_a_change_to_all_units_is_told_once_and_any_other_with_its_unit(cache):
    def run(memory, **cpus):
        units = {n: Part({"resources": {"cpus": c, "memory": memory}}) for n, c in cpus.items()}
        return Subject("run", {}, units)

    found = diff.compare(run("1G", a="1", b="1", c="1"), run("2G", a="1", b="4", d="1"), cache)
    assert list(map(str, found.changes)) == [
        "- c",
        "+ d",
        "~ memory: 1G -> 2G",
        "~ [b] cpus: 1 -> 4",
    ]
