"""Work out why a job's command never started."""

import re
from collections.abc import Sequence

from packjob.backends.job_status import FailureReason
from packjob.backends.mounts import read_only_point
from packjob.runs.diagnosis.error_patterns import Finding
from packjob.spec.paths import Mount

# The messages of the agent and its scripts, each of which has its own remedy.
_AGENT_ERRORS = {
    r"the job asked for \d+ GPU\S* and can see none": "gpu",
    r"the mount .* is not there|the input .* (is damaged|would replace)": FailureReason.INPUT,
    r"the layer .* is damaged|could not enter the image|no way of isolating": FailureReason.IMAGE,
}
_RUNTIME_ERROR = re.compile(
    r"\bbwrap: |\b(FATAL|ERROR): .*(mount|bind)|OCI runtime|response from daemon|error mounting"
    r"|invalid mount config|mount source path|MountVolume|failed to (create|generate) .*(task|spec)"
)
# A runtime names a path as it sees it while it builds the container.
_ROOTS = r"(?:(?<![\w./-])|(?<=/newroot)|(?<=/oldroot)|(?<=/merged)|(?<=/rootfs)|(?<=/final))"


def cause_of(problem: str) -> str | None:
    return next(
        (cause for pattern, cause in _AGENT_ERRORS.items() if re.search(pattern, problem)), None
    )


def failed_mount(text: str, mounts: Sequence[Mount]) -> Finding | None:
    """Find the mount whose target or source is in the container runtime's last error."""
    for line in reversed(list(filter(_RUNTIME_ERROR.search, text.splitlines()))):
        named = [
            (len(path), mount)
            for mount in mounts
            for path in (mount.target, mount.source)
            if re.search(rf"{_ROOTS}{re.escape(path)}/?(?![\w/-]|\.\w)", line)
        ]
        if named:
            _, mount = max(named, key=lambda pair: pair[0])
            advice = f"Check that {mount.source} is on the node and that you may read it"
            if point := read_only_point(mount, mounts):
                advice += f", and that {point} exists as its mount point"
            advice += ". If you change `mounts:`, run `packjob submit` again."
            return Finding(
                FailureReason.INPUT, f"The mount {mount} could not be made.", advice, [line]
            )
    return None
