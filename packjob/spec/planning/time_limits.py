"""Apply a site's default and longest time, so that the agent stops a job before the site does."""

from dataclasses import replace

from packjob.errors import InputError
from packjob.spec.parsing import quantities
from packjob.spec.resources import Resources
from packjob.spec.site import Site
from packjob.spec.templating import templates


def applied(asked: Resources, site: Site, can_resume: bool) -> Resources:
    """A job that can resume from a checkpoint gets the longest time for each of its attempts."""
    longest = _seconds(site, "max", asked)
    time_s = asked.time_s or _seconds(site, "default", asked) or longest
    if time_s and longest and time_s > longest:
        if asked.time_s and not can_resume:
            raise InputError(
                f"{site.document.place('time', 'max')}: the site ends a job after "
                f"{quantities.time_text(longest)}, and this one asks for "
                f"{quantities.time_text(time_s)}. Ask for less with --time, or declare a "
                "`checkpoint:`, from which the job then resumes by itself."
            )
        time_s = longest
    return replace(asked, time_s=time_s)


def _seconds(site: Site, key: str, asked: Resources) -> int | None:
    written, place = getattr(site.file.time, key), site.document.place("time", key)
    try:
        text = written and templates.from_request(written, asked, place)
        return quantities.seconds(text) if text else None
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
