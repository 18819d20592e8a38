"""Group the jobs that make the same request of a scheduler. Each such part is rendered once."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from packjob.agent.protocol import AGENT, RETURNED_ARCHIVE, SECRETS, TASK, VARIANTS
from packjob.backends.job_template import SIF, JobTemplate
from packjob.pins import Environment
from packjob.runtimes import node_packing
from packjob.runtimes.runtime import ImageFormat
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Image
from packjob.submission.bundle import JobBundle
from packjob.submission.job import Built, Job
from packjob.submission.target import Target

# Room for outputs and temporary files, when the project does not say how much disk it needs.
SPARE_DISK_MIB = 2048
# Without a shared folder, each job is sent the list of its part's units, which must stay small.
MAX_JOBS_IN_A_PART = 500


@dataclass(frozen=True)
class Part:
    template: JobTemplate
    jobs: list[Job]
    bundle: JobBundle
    image: Image  # as the nodes get it

    @property
    def blobs(self) -> dict[str, Blob]:
        """The large files that only this part has, by their paths among the submitted files."""
        sif = self.template.node_image and self.template.node_image.sif
        own = self.bundle.input_archives | ({SIF: sif} if sif else {})
        return {posixpath.join(self.template.part, name): blob for name, blob in own.items()}


def split(run: str, batch: str | None, target: Target, built: Built, cache: Cache) -> list[Part]:
    """Divide the jobs into parts. `batch` is the folder of a sweep's batch, and else None."""
    plan, capabilities = built.plan, target.backend.capabilities
    images = {job.image.digest: job.image for job in built.jobs}
    if capabilities.manages_containers:
        images = {key: _with_agent(image, built.bundle, cache) for key, image in images.items()}
    files = [TASK, VARIANTS] if batch else [TASK]
    extra_files = [SECRETS] if plan.secrets else []
    if plan.restarts and not capabilities.shares_folder:
        extra_files.append(RETURNED_ARCHIVE)

    parts = []
    limit = len(built.jobs) if capabilities.shares_folder else MAX_JOBS_IN_A_PART
    for number, jobs in enumerate(_groups(built.jobs, limit), 1):
        first = jobs[0]
        image, bundle = images[first.image.digest], built.bundle.with_checkpoints(first.inputs)
        stored = None
        if target.image_format in (ImageFormat.LAYERS, ImageFormat.SIF):
            stored = node_packing.pack(image, cache, target.image_format == ImageFormat.SIF)
        # An archive and what it unpacks to are on the node's disk together.
        sent_bytes = image.size + 2 * sum(blob.size for blob in bundle.blobs.values())
        needed_mib = (sent_bytes >> 20) + (stored.unpacked_mib if stored else 0) + SPARE_DISK_MIB
        template = JobTemplate(
            run=run,
            plan=plan,
            unit=first.unit,
            runtime=target.runtime,
            image=f"{target.repository.name}@{image.digest}" if target.repository else image.digest,
            files=[*files, *bundle.blobs, *extra_files],
            disk_mib=first.unit.resources.disk_mib or needed_mib,
            node_image=stored,
            packages=frozenset(package.name for package in first.locked.packages),
            cpu_level=_cpu_level(first.locked),
            attempt=first.attempt,
            image_env=image.env(cache),
            names=[job.unit.name for job in jobs if batch],
            part=f"part-{number}" if batch else "",
            batch=batch or ".",
        )
        parts.append(Part(template, jobs, bundle, image))
    return parts


def _cpu_level(locked: Environment) -> int:
    levels = (p.version for p in locked.of("conda") if p.name == "_x86_64-microarch-level")
    return int(next(levels, 1))


def _with_agent(image: Image, bundle: JobBundle, cache: Cache) -> Image:
    """The code stays out of the image, since more people may read a registry than the store."""
    from packjob.build.image import code

    return code.add_packed(image, {AGENT: bundle.agent}, cache)


def _groups(jobs: Sequence[Job], limit: int) -> Iterator[list[Job]]:
    groups, text_of = defaultdict(list), _cached_repr()
    for job in jobs:
        unit = job.unit
        requests = tuple(
            (text_of(each.resources), text_of(each.options), each.gpu_fit)
            for each in unit.with_roles
        )
        rest = (unit.repeat, unit.has_all_cpus, *unit.replicas, job.attempt, *job.inputs.items())
        groups[job.image.digest, requests, rest].append(job)
    for group in groups.values():
        yield from (group[start : start + limit] for start in range(0, len(group), limit))


def _cached_repr() -> Callable[[object], str]:
    """Return a `repr` that is quick for objects which many units share, and which outlive it."""
    known: dict[int, str] = {}
    return lambda value: known.get(id(value)) or known.setdefault(id(value), repr(value))
