"""The names of everything in a run's folder. docs/reference/runs.md shows them to users."""

import posixpath
import re
from dataclasses import dataclass
from typing import ClassVar, Self

from packjob.agent import protocol
from packjob.backends.dependencies import STEP_BATCH_PATTERN
from packjob.backends.job_template import SUBMITTED, UNITS
from packjob.transport import store


@dataclass(frozen=True, slots=True)
class RunLayout:
    """Gives paths relative to the run's folder, so they are the same here and on the site.

    An instance stands for one unit. A run's only unit has the run's folder itself.
    """

    prefix: str = ""  # the unit's folder, with a final slash

    RECORD: ClassVar = "run.json"
    CODE: ClassVar = f"{SUBMITTED}/{protocol.CODE}"
    LOCK: ClassVar = ".lock"
    LOCATION: ClassVar = ".location"
    LABELS: ClassVar = ".labels"
    SUMMARY: ClassVar = ".summary"
    # In a rerun of an export that has results, the export's metrics.
    PUBLISHED: ClassVar = ".published"
    FETCHED: ClassVar = ".fetched"
    FETCH_MANIFEST: ClassVar = ".ledger"
    DOWNLOADS: ClassVar = ".arriving"
    SENDING: ClassVar = store.SENDING
    UNPACKING: ClassVar = protocol.UNPACKING
    # It holds what was fetched from a running job and is not among the job's final outputs.
    SO_FAR: ClassVar = "so-far"
    UNITS: ClassVar = UNITS
    # On the site: a folder for each reused unit, with the outputs that the run's own units take.
    REUSED: ClassVar = ".reused"
    # In a unit's folder, on a backend whose jobs work there.
    SCRATCH: ClassVar = "scratch"
    # In a unit's folder, on a backend whose jobs upload their checkpoints. It is a glob.
    CHECKPOINT_ARCHIVES: ClassVar = protocol.CHECKPOINT_ARCHIVE.replace(".", "*.")

    NAME_PATTERN: ClassVar = r"\d{8}-\d{6}-[0-9a-f]{6}"  # of the run itself
    # Python and `find -regextype posix-extended` read these patterns alike.
    UNIT_PATTERN: ClassVar = f"({UNITS}/[^/]+/)?"
    ATTEMPT_PATTERN: ClassVar = protocol.attempt_folder("([0-9]+)")
    REPEAT_PATTERN: ClassVar = "repeat-([0-9]+)"

    @classmethod
    def internal_pattern(cls, backend: str) -> str:
        """Match the entries that are never fetched: packjob's own, and the backend's folder."""
        folders = f"{SUBMITTED}|resubmitted-[0-9]+|{STEP_BATCH_PATTERN}|{cls.SO_FAR}|{backend}"
        return rf"\.[^/]*|{folders}|run\.json|(baggage|attempt)[-0-9]*\.tar"

    @classmethod
    def of_unit(cls, name: str, is_sweep: bool) -> Self:
        return cls(f"{UNITS}/{name}/" if is_sweep else "")

    @classmethod
    def prefix_of(cls, path: str) -> str:
        """Return the prefix of the unit to which a file belongs."""
        return found[0] if (found := _UNIT.match(path)) else ""

    @staticmethod
    def link_to_unit(run: str, unit: str) -> str:
        """Return the target of the link that stands for a reused unit."""
        return f"../../{run}/{UNITS}/{unit}"

    @staticmethod
    def output_of(path: str) -> str | None:
        """Return a file's path among its unit's outputs, or None if it is a log or a record."""
        return found["output"] if (found := _OUTPUT.fullmatch(path)) else None

    @staticmethod
    def batch(index: int) -> str:
        """Return the folder of a sweep's batch. All batches of a single unit use the run's."""
        return f"resubmitted-{index}" if index else "."

    @staticmethod
    def submitted(batch: str = ".") -> str:
        return posixpath.normpath(f"{batch}/{SUBMITTED}")

    @staticmethod
    def snapshot(sha256: str) -> str:
        """Return the place of a snapshot in a run that has had several."""
        return f".code/{sha256}.tar.gz"

    @staticmethod
    def repeat(number: int | str) -> str:
        """Return the prefix of a repeat's files, within a unit's folder or its results."""
        return f"repeat-{number}/"

    @classmethod
    def repeats(cls, count: int) -> list[str]:
        return list(map(cls.repeat, range(count))) if count > 1 else [""]

    @property
    def exit_record(self) -> str:
        return self.prefix + protocol.EXIT_RECORD

    @property
    def scratch(self) -> str:
        return self.prefix + self.SCRATCH

    @property
    def progress(self) -> str:
        return f"{self.scratch}/{protocol.PROGRESS}"

    @property
    def staged_results(self) -> str:
        """The folder in which the agent collects results, until it moves them to the unit's."""
        return f"{self.scratch}/{protocol.RESULTS}"


_UNIT = re.compile(RunLayout.UNIT_PATTERN)
_OUTPUT = re.compile(
    f"{RunLayout.UNIT_PATTERN}({RunLayout.ATTEMPT_PATTERN}/)?({RunLayout.REPEAT_PATTERN}/)?"
    f"{protocol.OUTPUTS}/(?P<output>.+)",
    re.S,
)
