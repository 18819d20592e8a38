"""Comments in a submit file or a batch script."""

import shlex
import textwrap

from packjob.backends.job_template import JobTemplate


def heading(job: JobTemplate) -> str:
    command = textwrap.shorten(shlex.join(job.unit.command), 200)
    more = ", and the like" if job.part else ""
    return comment(f"Run {job.run}, written by packjob: {command}{more}")


def comment(text: str) -> str:
    """One line, with no backslash at its end to swallow the next."""
    return "# " + "".join(c if c.isprintable() else " " for c in text).rstrip("\\ ")
