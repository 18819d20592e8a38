"""Write comments for a submit file, a batch script or a manifest."""

import shlex
import textwrap

from packjob.backends.job_template import JobTemplate
from packjob.text import without_controls


def heading(job: JobTemplate) -> str:
    """Return the first comment, which names the run and its command."""
    command = textwrap.shorten(shlex.join(job.unit.command), 200)
    more = " (first unit of a sweep)" if job.part else ""
    lines = [f"Run {job.run}, written by packjob: {command}{more}"]
    if earlier := dict.fromkeys(each.batch for each in job.after):
        lines.append(f"It is submitted so that it waits for the jobs of {' and '.join(earlier)}.")
    return "\n".join(map(comment, lines))


def comment(text: str) -> str:
    """Return a one-line comment, without a final backslash that would continue the line."""
    return "# " + without_controls(text).rstrip("\\ ")
