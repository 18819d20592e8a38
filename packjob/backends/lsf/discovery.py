"""Query an LSF cluster for `site add`. Only its list of hosts is required."""

import re
from collections.abc import Iterator

from packjob.backends.cluster_info import (
    Cluster,
    Discovery,
    Queue,
    Setting,
    output_if_allowed,
    output_of,
)
from packjob.backends.lsf import arrays
from packjob.backends.lsf.status import survey
from packjob.spec.site import SiteFile
from packjob.transport.base import Transport


def discover(transport: Transport, given: SiteFile) -> Cluster:
    slots = output_of(transport, survey.SLOTS)
    others = (
        survey.SIZES,
        survey.GPUS,
        survey.LIMITS,
        arrays.LIMIT_COMMAND,
        ["bapp", "-l"],
        ["lsid"],
    )
    return parse(slots, *(output_if_allowed(transport, each) for each in others))


def parse(
    slots: str, sizes: str, gpus: str, queues: str, parameters: str, profiles: str, identity: str
) -> Cluster:
    def queue(name: str, text: str) -> Queue:
        time_s = next((each.time_s for each in survey.machines(slots, sizes, "", text)), None)
        return Queue(name, "This is the default queue" in " ".join(text.split()), time_s)

    return Cluster(
        version=next(iter(re.findall(r"LSF\D*(\d+(?:\.\d+)+)", identity)), None),
        machines=survey.machines(slots, sizes, gpus, ""),
        queues=[queue(*block) for block in _blocks("QUEUE", queues)],
        limits={"jobs_in_an_array": arrays.max_size(parameters)} if parameters else {},
        settings=list(_for_docker(profiles)),
    )


def _blocks(title: str, listing: str) -> Iterator[tuple[str, str]]:
    """Split a long listing into each name and its text."""
    _, *pieces = re.split(rf"^{title}: *(\S+)", listing, flags=re.M)
    return zip(pieces[::2], pieces[1::2], strict=True)


def _for_docker(profiles: str) -> Iterator[Setting]:
    """Only suggest a profile, because it may be tied to one image."""
    blocks = _blocks("APPLICATION NAME", profiles)
    if names := [name for name, text in blocks if re.search(r"CONTAINER:\s*\S*docker\[", text)]:
        reason = f"For Docker, with a `registry:`. The profiles that start it: {', '.join(names)}."
        yield Setting("lsf.application", names[0], reason, is_suggestion=True)


DISCOVERY = Discovery(discover)
