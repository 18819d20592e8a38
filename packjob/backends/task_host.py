"""Find the node of a task, where the job's folder is shared with the login node."""

import re

from packjob.agent.protocol import ATTACH, HOST_SUFFIX
from packjob.backends.job_status import JobHandle
from packjob.transport.base import Transport


def read(transport: Transport, folder: str, handle: JobHandle) -> str | None:
    """Return the name that the task's agent has noted, or None if its command has yet to start."""
    note = transport.read(folder, f"{handle.folder}/scratch/{ATTACH}/{handle.rank}{HOST_SUFFIX}")
    return note.decode() if re.fullmatch(rb"\w[\w.-]*", note) else None
