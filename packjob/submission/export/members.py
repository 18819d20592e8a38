"""The names of the members of an export."""

from packjob.agent import protocol
from packjob.runs.layout import RunLayout
from packjob.runs.record import RunRecord

RECORD = RunLayout.RECORD
CODE = protocol.CODE
RESULTS = "results.json"

_EARLIER_CODE = "earlier-code/"


def snapshots(record: RunRecord) -> dict[str, str]:
    """Return the hash of each of a record's snapshots, by the name of its member."""
    numbered = enumerate(record.earlier_code)
    earlier = {f"{_EARLIER_CODE}{index}.tar.gz": code.snapshot for index, code in numbered}
    return {CODE: record.snapshot, **earlier}


def is_description(name: str) -> bool:
    return name in (RECORD, CODE, RESULTS) or name.startswith(_EARLIER_CODE)


def is_output(name: str) -> bool:
    return RunLayout.output_of(name) is not None
