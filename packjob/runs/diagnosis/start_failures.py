"""Why a job's command was never started."""

import re
from collections.abc import Sequence

from packjob.backends.job_status import FailureReason
from packjob.backends.mounts import read_only_point
from packjob.runs.diagnosis.error_patterns import Finding
from packjob.spec.paths import Mount

# What the agent and its scripts say. Each of these messages holds its own remedy.
_OURS = {
    r"the job asked for \d+ GPU\S* and can see none": "gpu",
    r"the mount .* is not there|the input .* (is damaged|would replace)": FailureReason.INPUT,
    r"the layer .* is damaged|could not enter the image|no way of isolating": FailureReason.IMAGE,
}
_FROM_A_RUNTIME = re.compile(
    r"\bbwrap: |\b(FATAL|ERROR): .*(mount|bind)|OCI runtime|response from daemon|error mounting"
    r"|invalid mount config|mount source path|MountVolume|failed to (create|generate) .*(task|spec)"
)
# A runtime names a path as it sees it while it builds the container.
_ROOTS = r"(?:(?<![\w./-])|(?<=/newroot)|(?<=/oldroot)|(?<=/merged)|(?<=/rootfs)|(?<=/final))"


def cause_of(problem: str) -> str | None:
    return next((cause for pattern, cause in _OURS.items() if re.search(pattern, problem)), None)


def failed_mount(text: str, mounts: Sequence[Mount]) -> Finding | None:
    """The mount that a container runtime's last complaint names, by its target or its source."""
    for line in reversed(list(filter(_FROM_A_RUNTIME.search, text.splitlines()))):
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
                advice += f", and that {point} is there to mount it on"
            advice += ". If you change `mounts:`, run `packjob submit` again."
            return Finding(
                FailureReason.INPUT, f"The mount {mount} could not be made.", advice, [line]
            )
    return None
