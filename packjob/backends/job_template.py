"""The description of a job that a backend renders."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field

from packjob.backends.dependencies import Dependency
from packjob.runtimes.node_image import NodeImage
from packjob.spec import paths
from packjob.spec.plan import Plan
from packjob.spec.units import Unit

# The folder of a batch's submitted files. The scheduler starts the agent on them, and puts the
# logs and the agent's results beside that folder.
SUBMITTED = "submitted"
SIF = "image.sif"  # among the submitted files
UNITS = "units"  # in a run of several units, each has a folder in this one


@dataclass(frozen=True)
class JobTemplate:
    """One job, or all the jobs of a sweep that make the same request. It is rendered once."""

    run: str
    plan: Plan
    unit: Unit  # in a sweep, the first of them
    runtime: str
    image: str  # its digest, after its name in the registry if the nodes pull it
    files: list[str]  # the submitted files that the agent needs
    disk_mib: int
    node_image: NodeImage | None = None  # if the nodes get the image from the site's store
    packages: frozenset[str] = frozenset()  # the names of the locked packages
    cpu_level: int = 1  # the x86-64 microarchitecture level that those need
    attempt: int = 1
    image_env: dict[str, str] = field(default_factory=dict)
    # These are set only in a sweep.
    names: Sequence[str] = ()  # of its units
    part: str = ""  # its subfolder of SUBMITTED
    batch: str = "."  # the batch's folder, relative to the run's
    # These are set only in a step, and are the same for all templates of its batch.
    after: Sequence[Dependency] = ()
    receives: bool = False  # whether it needs earlier steps, even if all of those are done

    @property
    def submitted(self) -> str:
        """Return the folder of its submitted files, relative to the batch's folder."""
        return posixpath.join(SUBMITTED, self.part) if self.part else SUBMITTED

    @property
    def units_folder(self) -> str:
        """Return the folder that holds the units' folders, relative to the batch's folder."""
        return UNITS if self.batch == "." else f"../{UNITS}"

    @property
    def all_files(self) -> list[str]:
        """Return the submitted files, and the inputs that the scheduler downloads."""
        return [*self.files, *map(paths.place, self.plan.urls)]

    def in_part(self, files: dict[str, str]) -> dict[str, str]:
        """Put the names of files into this template's subfolder."""
        return {posixpath.join(self.part, name): text for name, text in files.items()}

    def from_unit(self, path: str) -> str:
        """Make a path in the batch's folder relative to a unit's folder."""
        return posixpath.normpath(f"../../{self.batch}/{path}") if self.part else path
