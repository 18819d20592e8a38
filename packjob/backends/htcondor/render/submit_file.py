"""Write a batch's submit file."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from packjob.agent.protocol import (
    CPU_FLAG_OF_LEVEL,
    PACKING_S,
    RECEIVED,
    RETURNED_ARCHIVE,
    STDERR,
    STDOUT,
    UNIT_VARIABLE,
)
from packjob.backends import comments
from packjob.backends.htcondor.config import Options, SiteTable
from packjob.backends.htcondor.render import cluster, dag, groups, quoting, restarts, universes
from packjob.backends.htcondor.render.cluster import Lines, Row, Sections
from packjob.backends.htcondor.render.universes import Universe
from packjob.backends.job_template import JobTemplate
from packjob.errors import InputError
from packjob.platforms import DEFAULT
from packjob.spec.site import Site
from packjob.spec.tables import gpus
from packjob.spec.units import Role, Unit

NAME = "job.sub"
EVENT_LOG = "htcondor.log"
# After the limit the agent still has to stop the job and gather its outputs.
BACKSTOP_S = 900
# The time to send a checkpoint on eviction, if the machine allows that long.
SENDING_S = 480
MAX_FILES_PER_LINE = 4

# packjob cannot run or follow a job if a raw line overrides one of these.
_RESERVED = {
    *("universe", "docker_image", "container_image", "executable", "arguments", "args"),
    *("initialdir", "queue"),
    *("transfer_input_files", "transfer_output_files", "output", "error", "log"),
}

_ARCH = {"linux/amd64": "X86_64", "linux/arm64": "aarch64"}


def files(jobs: Sequence[JobTemplate], site: Site) -> dict[str, str]:
    """Return the submit file, and for a step also the nodes that use it."""
    kinds: dict[str, tuple[int, Sections]] = {}
    rows: list[Row] = []
    for job in jobs:
        numbers = []
        for template in map(partial(_for_role, job), job.unit.roles) if job.unit.roles else [job]:
            sections = _sections(template, site)
            numbers.append(kinds.setdefault(repr(sections), (len(kinds) + 1, sections))[0])
        rows += cluster.rows(job, numbers)
    text = [comments.heading(jobs[0])]
    for title, lines in cluster.merged([sections for _, sections in kinds.values()]):
        text += _section(title, lines)
    if dag.is_node(jobs[0]):
        return {NAME: "\n".join([*text, "", *dag.queue(), ""]), **dag.files(jobs, rows, NAME)}
    text += _section(
        "The schedd makes the jobs as there is room.", cluster.throttle(jobs[0], len(rows))
    )
    return {NAME: "\n".join([*text, "", *cluster.queue(rows, len(kinds)), ""])}


def _for_role(job: JobTemplate, role: Role) -> JobTemplate:
    unit = job.unit.for_role(role)
    return replace(job, unit=unit, disk_mib=role.resources.disk_mib or job.disk_mib)


def _sections(job: JobTemplate, site: Site) -> Sections:
    raw = job.unit.options_of(Options).submit
    replaced = {key.lower() for key in raw}
    for key in sorted(replaced & _RESERVED):
        raise InputError(f'htcondor.submit: packjob needs to set "{key}" itself. Remove it.')

    job = replace(job, part=job.part and "$(part)")
    universe, table = universes.of(job, site), site.file.table(SiteTable)
    sections = {
        universe.comment: universe.lines,
        "The agent unpacks the code and runs the command in task.json.": _agent(
            job, universe, table
        ),
        "The agent gathers the outputs and its exit record in one folder.": _results(job, universe),
        "The agent uploads checkpoints, and a stopped job's results, through Chirp.": _chirp(job),
        "An exit code may ask for another start.": restarts.lines(job, universe.may_start_again),
        "The resources that the job requests.": _resources(job, universe, table),
        groups.COMMENT: groups.lines(job),
        "The job's name and accounting.": _identity(job),
        "Attributes from the project and the site.": _attributes(job),
    }
    kept = {
        title: {k: v for k, v in lines.items() if v is not None and k.lower() not in replaced}
        for title, lines in sections.items()
    }
    return kept | {"Lines from the project and the site, as written.": dict(raw)}


def _section(title: str, lines: Lines) -> list[str]:
    width = max(map(len, lines), default=0)
    rows = [f"{key:<{width}} = {value}".rstrip() for key, value in lines.items()]
    return ["", comments.comment(title), *rows] if rows else []


def _agent(job: JobTemplate, universe: Universe, site: SiteTable) -> Lines:
    program, *arguments = universe.command
    variables = [f"{name}={value}" for name, value in universe.env.items()]
    evaluated = [*restarts.variables(job, site.max_starts), *groups.variables(job)]
    evaluated += [f"{UNIT_VARIABLE}=$(unit)"] if job.part else []
    inputs = [
        name if job.part and name == RETURNED_ARCHIVE else job.from_unit(f"{job.submitted}/{name}")
        for name in (*job.files, *universe.files)
    ]
    inputs += map(quoting.literal, job.plan.urls)
    inputs += [RECEIVED] if job.receives else []
    return {
        "initialdir": f"{job.units_folder}/$(unit)" if job.part else None,
        "executable": program,
        "transfer_executable": "false",
        "arguments": quoting.words(*arguments),
        "environment": quoting.words(*variables, raw=evaluated),
        "should_transfer_files": "YES",
        "transfer_input_files": _listed([*inputs, *universe.inputs]),
    }


def _listed(names: list[str]) -> str:
    return (", " if len(names) <= MAX_FILES_PER_LINE else ", \\\n    ").join(names)


def _results(job: JobTemplate, universe: Universe) -> Lines:
    logs = "$(logs)/" if job.unit.roles else ""
    return {
        "when_to_transfer_output": "ON_EXIT_OR_EVICT" if job.plan.checkpoint else "ON_EXIT",
        "transfer_output_files": f"{universe.results}/",
        "output": logs + STDOUT,
        "error": logs + STDERR,
        "stream_output": "true",
        "stream_error": "true",
        "erase_output_and_error_on_restart": "false",
        "log": job.from_unit(EVENT_LOG),
    }


def _chirp(job: JobTemplate) -> Lines:
    """Turn Chirp on, unless the project or the site sets these attributes."""
    wanted = {"WantIOProxy": "true", "WantRemoteUpdates": "false"}
    return {
        f"+{k}": value
        for k, value in wanted.items()
        if k not in job.unit.options_of(Options).attributes
    }


def _resources(job: JobTemplate, universe: Universe, site: SiteTable) -> Lines:
    requested = job.unit.resources
    is_legacy = site.gpu_attributes == "legacy"
    gpu = _gpu_conditions(job.unit, site) if requested.gpus else []
    processor = _ARCH[job.plan.platform or DEFAULT]
    machine = [f'TARGET.Arch == "{processor}"', *universe.requirements, *(gpu if is_legacy else [])]
    if flag := CPU_FLAG_OF_LEVEL.get(job.cpu_level):
        machine.append(f"TARGET.has_{flag} =?= true")
    machine += [f"({condition})" for condition in job.unit.options_of(Options).requirements]
    machine += [groups.START_CONDITION] if job.unit.roles else []
    return {
        "request_cpus": requested.cpus,
        "request_memory": restarts.memory(job),
        "request_disk": _disk(job),
        "request_gpus": requested.gpus or None,
        "require_gpus": " && ".join(gpu) if gpu and not is_legacy else None,
        "requirements": " && ".join(machine),
        "+DevShmSize": requested.memory_mib << 20 if job.runtime == "docker" else None,
        "allowed_execute_duration": requested.time_s and requested.time_s + BACKSTOP_S,
        "job_max_vacate_time": _vacate_time(job),
    }


def _disk(job: JobTemplate) -> str:
    if job.unit.resources.disk_mib:
        return f"{job.disk_mib + _image_mib(job)}MB"
    # The size of what earlier steps hand over is known only when DAGMan submits the job.
    return (
        f"1024 * ({job.disk_mib} + 2 * TransferInputSizeMB)"
        if job.receives
        else f"{job.disk_mib}MB"
    )


def _image_mib(job: JobTemplate) -> int:
    """Return the room that the image takes. A job's /tmp is usually a part of its own disk."""
    if not (image := job.node_image):
        return 0
    archives = [image.sif] if image.sif else image.blobs
    return image.unpacked_mib + (sum(blob.size for blob in archives) >> 20)


def _vacate_time(job: JobTemplate) -> int:
    """Return job_max_vacate_time. It also ends a job that missed SIGTERM during a Docker pull."""
    return job.plan.grace_s + PACKING_S + (SENDING_S if job.plan.checkpoint else 0)


def _gpu_conditions(unit: Unit, site: SiteTable) -> list[str]:
    """Return expressions, since condor_submit before 23.5 ignores gpus_minimum_* with a warning."""
    requested, fit = unit.resources, unit.gpu_fit
    prefix = "TARGET.CUDA" if site.gpu_attributes == "legacy" else ""

    def is_named(*models: str) -> str:
        return f'regexp("{"|".join(map(gpus.name_pattern, models))}", {prefix}DeviceName, "i")'

    if site.gpu_attributes == "names":
        return [is_named(*unit.gpu_types)]
    conditions = []
    if least := fit.least_capability if fit else requested.gpu_capability:
        conditions.append(f"{prefix}Capability >= {least}")
    if fit and fit.capability_below:
        conditions.append(f"{prefix}Capability < {fit.capability_below}")
    if requested.gpu_memory_mib:
        conditions.append(f"{prefix}GlobalMemoryMb >= {requested.gpu_memory_mib}")
    if fit:
        # From CUDA 11 on, a driver runs all minor versions of the major version that it supports.
        major, minor = map(int, fit.cuda.split("."))
        version = major * 1000 + (minor * 10 if major < 11 else 0)
        conditions.append(f"{prefix}MaxSupportedVersion >= {version}")
    return conditions + ([is_named(requested.gpu_type)] if requested.gpu_type else [])


def _identity(job: JobTemplate) -> Lines:
    return {
        "+JobBatchName": quoting.string(job.plan.name),
        "+PackjobRun": quoting.string(job.run),
        "accounting_group": job.plan.account,
        "priority": job.plan.priority,
    }


def _attributes(job: JobTemplate) -> Lines:
    return {
        f"+{name}": quoting.value(text)
        for name, text in job.unit.options_of(Options).attributes.items()
    }
