"""Decide how each layer reaches a node: from a folder, by URL, on request or with the job."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packjob.backends.htcondor.config import Options, SiteTable
from packjob.backends.htcondor.render import quoting
from packjob.backends.job_template import SIF, SUBMITTED, JobTemplate
from packjob.runtimes.entry import LayerSources
from packjob.store.cache import Blob
from packjob.transport.base import BLOBS

# On a shared file system, this file tells a node the path of the store's blobs.
BLOBS_PATH_FILE = "blobs.path"
# A pool's cache is meant for large files.
LEAST_STAGED_BYTES = 16 << 20

_CHIRP = "chirp.sh"
# A node that could not fetch its layers has the job started again, and then they are sent.
_AFTER_THE_FIRST_START = '$$([(MY.NumJobStarts ?: 0) > 0 ? MY.PackjobLayers : ""])'


@dataclass(frozen=True)
class Delivery:
    sources: LayerSources
    inputs: list[str]  # for transfer_input_files
    lines: dict[str, object] = field(default_factory=dict)

    @property
    def files(self) -> dict[str, str]:
        script = self.sources.remote
        return {script: Path(__file__).with_name(script).read_text()} if script else {}


def delivery(job: JobTemplate, site: SiteTable) -> Delivery:
    assert job.node_image is not None
    chirp = _CHIRP if _has_chirp(job) else ""
    if site.shared_filesystem:
        path_file = job.from_unit(f"{SUBMITTED}/{BLOBS_PATH_FILE}")
        return Delivery(LayerSources(Path(BLOBS_PATH_FILE), remote=chirp), [path_file])

    large, folder = staged(job, site), job.from_unit(f"{SUBMITTED}/{BLOBS}")
    url = site.staging and site.staging.url
    urls = [quoting.literal(f"{url.rstrip('/')}/{blob.sha256}") for blob in large] if url else []
    others = [f"{folder}/{blob.sha256}" for blob in job.node_image.blobs if blob not in large]
    staging = site.staging.folder if site.staging else ""
    if not (chirp and site.transfer_layers == "missing" and _can_start_again(job)):
        return Delivery(LayerSources(Path(), staging, chirp), [*urls, *others])
    return Delivery(
        LayerSources(Path(), staging, chirp, folder),
        [*urls, _AFTER_THE_FIRST_START],
        {"+PackjobLayers": quoting.string(",".join(others))},
    )


def staged_sif(job: JobTemplate, site: SiteTable) -> str | None:
    """Return the URL of a SIF in the pool's cache. HTCondor knows its kind by the suffix."""
    url, sif = site.staging and site.staging.url, job.node_image and job.node_image.sif
    return quoting.literal(f"{url.rstrip('/')}/{sif.sha256}.sif") if url and sif else None


def to_stage(job: JobTemplate, site: SiteTable) -> Iterator[tuple[str, str]]:
    """Yield each file's name in the staging folder, and its path in the batch's folder."""
    yield from ((blob.sha256, f"{SUBMITTED}/{BLOBS}/{blob.sha256}") for blob in staged(job, site))
    if not site.shared_filesystem and (url := staged_sif(job, site)):
        yield url.rpartition("/")[2], f"{job.submitted}/{SIF}"


def staged(job: JobTemplate, site: SiteTable) -> list[Blob]:
    """Return the layers that go through the site's staging folder."""
    if not (site.staging and job.node_image) or site.shared_filesystem:
        return []
    return [blob for blob in job.node_image.blobs if blob.size >= LEAST_STAGED_BYTES]


def _has_chirp(job: JobTemplate) -> bool:
    return job.unit.options_of(Options).attributes.get("WantIOProxy", "true").lower() == "true"


def _can_start_again(job: JobTemplate) -> bool:
    own_lines = {key.lower() for key in job.unit.options_of(Options).submit}
    return not (job.unit.roles or own_lines & {"on_exit_remove", "max_retries", "environment"})
