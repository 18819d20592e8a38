"""What is to run. Flags beat packjob.yaml, which beats the site."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from packjob.errors import InputError
from packjob.node.gpus import Fit
from packjob.spec import gpus, htcondor, paths, resources, slurm
from packjob.spec.document import Document
from packjob.spec.htcondor import Options
from packjob.spec.paths import Mount
from packjob.spec.project import FILE, GRACE_S, Account, Platform, Priority, Project, Retries
from packjob.spec.resources import Count, Request, Resources
from packjob.spec.schema import Line, Variables
from packjob.spec.site import Site
from packjob.spec.slurm import Options as SlurmOptions

DEADLINE_S = 1800

# The variables that move a library's downloads, each with its place in a site's cache folder.
_CACHES = {
    "HF_HOME": "huggingface",
    "TORCH_HOME": "torch",
    "KERAS_HOME": "keras",
    "TFHUB_CACHE_DIR": "tfhub",
    "TFDS_DATA_DIR": "tensorflow_datasets",
    "SCIKIT_LEARN_DATA": "scikit_learn",
    "TIKTOKEN_CACHE_DIR": "tiktoken",
    "XDG_CACHE_HOME": "xdg",
}


def pairs(flag: str, given: Sequence[str]) -> dict[str, str]:
    for pair in given:
        if "=" not in pair:
            raise InputError(f'{flag}: "{pair}" has no value. Write {pair}=VALUE.')
    return dict(pair.split("=", 1) for pair in given)


class Flags(Request):
    name: Line | None = None
    account: Account | None = None
    priority: Priority | None = None
    platform: Platform | None = None
    repeat: Count | None = None
    retries: Retries | None = None
    nix: bool = False
    env: Variables = {}

    @classmethod
    def parse(cls, given: Mapping[str, str | None], env: Sequence[str] = ()) -> Self:
        data: dict[str, object] = {key: text for key, text in given.items() if text is not None}
        data["env"] = pairs("--env", env)
        return cls.of(Document("flags", data), lambda keys: f"--{keys[0]}".replace("_", "-"))


@dataclass(frozen=True)
class Role:
    """Its command and variables hold what only a node knows, as node/late.py writes it."""

    name: str
    replicas: int
    is_main: bool
    command: list[str]
    env: dict[str, str]  # besides the unit's
    resources: Resources  # of each replica
    htcondor: Options = field(default_factory=Options)
    gpu_fit: Fit | None = None
    gpu_types: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Unit:
    name: str
    command: list[str]  # with roles, that of the first main one
    env: dict[str, str]
    resources: Resources
    htcondor: Options = field(default_factory=Options)
    slurm: SlurmOptions = field(default_factory=SlurmOptions)
    repeat: int = 1
    vars: dict[str, str] = field(default_factory=dict)
    base: str | None = None  # None: packjob's own base
    gpu_fit: Fit | None = None  # these two are known only once there is a lock
    gpu_types: list[str] = field(default_factory=list)
    roles: list[Role] = field(default_factory=list)  # the first is a main one
    hash: str = ""  # of all that is known without a lock


@dataclass(frozen=True)
class Plan:
    name: str
    units: list[Unit]
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] | None = None
    mounts: list[Mount] = field(default_factory=list)
    pass_env: list[str] = field(default_factory=list)
    account: str | None = None
    priority: int | None = None
    platform: str | None = None  # None: the scheduler's usual one
    nix: bool = False  # whether --nix was given
    checkpoint: list[str] = field(default_factory=list)
    retries: int = 0
    grace_s: int = GRACE_S
    secrets: list[str] = field(default_factory=list)  # their names
    is_shell: bool = False
    cache: str | None = None  # the site's folder, which is also among the mounts
    swept: list[str] = field(default_factory=list)  # the variables that the sweep sets
    at_once: int | None = None  # how many units may run
    deadline_s: int = DEADLINE_S  # for all of a unit's replicas to start, from the first's start
    metrics: dict[str, str] = field(default_factory=dict)  # patterns for stdout, by name

    @property
    def restarts(self) -> bool:
        return bool(self.checkpoint or self.retries)

    @property
    def urls(self) -> list[str]:
        return list(filter(paths.is_url, self.inputs))


def make(project: Project, site: Site, flags: Flags, command: Sequence[str] = ()) -> Plan:
    for error in project.unset:
        raise error
    scope = project.scope
    words, own_env = ([*map(scope.fill_typed, command)], {}) if command else _own_command(project)
    own_env |= {name: scope.fill_typed(text) for name, text in flags.env.items()}
    name, cache = flags.name or project.name, site.file.cache
    cached = {name: f"{cache.target}/{inner}" for name, inner in _CACHES.items()} if cache else {}
    mounts = [*filter(None, [cache]), *site.file.mounts, *project.file.mounts]
    settled = resources.settle(
        Request.model_construct(queue=site.file.queue), project.file.resources, flags
    )
    unit = Unit(
        name=name,
        command=_with_interpreter(words),
        env=cached | site.file.env | project.file.env | own_env,
        vars=scope.values(),
        resources=settled,
        repeat=flags.repeat or project.file.repeat,
        slurm=slurm.settle(site.file.slurm, project.file.slurm),
        base=project.file.environment.base,
        htcondor=htcondor.settle(
            settled, (site.file.htcondor, site.document), (project.file.htcondor, project.document)
        ),
    )
    if project.file.checkpoint and unit.repeat > 1:
        raise InputError(
            f"{project.document.place('checkpoint')}: each repeat starts afresh, so there is no "
            "checkpoint to go on from. Remove one of `checkpoint` and `repeat`."
        )
    return Plan(
        name=name,
        units=[unit],
        inputs=project.file.inputs,
        outputs=project.file.outputs,
        mounts=list({m.target: m for m in mounts}.values()),
        pass_env=site.file.pass_env,
        account=flags.account or project.file.account or site.file.account,
        priority=project.file.priority if flags.priority is None else flags.priority,
        platform=flags.platform or site.file.platform,
        nix=flags.nix,
        checkpoint=project.file.checkpoint,
        retries=project.file.retries if flags.retries is None else flags.retries,
        grace_s=project.file.grace,
        secrets=project.file.secrets,
        cache=cache.source if cache else None,
    )


def resized(plan: Plan, asked: Resources) -> Plan:
    """The plan with other resources, and with what is computed from them."""
    units = [
        replace(unit, resources=asked, htcondor=htcondor.recomputed(unit.htcondor, asked))
        for unit in plan.units
    ]
    return replace(plan, units=units)


def fitted(plan: Plan, site: Site, platform: str, fit: Fit | None) -> Plan:
    """The plan with what its locked environment asks of a machine."""

    def fit_unit(unit: Unit) -> Unit:
        own = gpus.settle(unit.resources, fit)
        types = gpus.pick(
            site.file.gpu_types, unit.resources, own, site.document.place("gpu_types")
        )
        return replace(unit, gpu_fit=own, gpu_types=types)

    return replace(plan, platform=platform, units=list(map(fit_unit, plan.units)))


def doubts(plan: Plan) -> list[str]:
    """What is allowed, but is seldom what the user meant."""
    found = []
    for unit in plan.units:
        asked = unit.resources
        if not asked.gpus and (asked.gpu_type or asked.gpu_memory_mib or asked.gpu_capability):
            found.append("The job describes a GPU but asks for none. Add --gpus 1 to get one.")
        if symbols := [word for word in unit.command if word in ("&&", "||", "|", ">", ">>")]:
            found.append(
                f'"{symbols[0]}" reaches the job as an argument. For a shell, set `shell: true`.'
            )
    return found


def _own_command(project: Project) -> tuple[list[str], dict[str, str]]:
    """With the variables that a shell's command line needs."""
    command, scope, place = project.file.command, project.scope, project.document.place("command")
    if isinstance(command, list):
        return [scope.fill(word, place) for word in command], {}
    if command and project.file.shell:
        line, env = scope.script(command, place)
        return ["bash", "-c", line], env
    if command:
        return scope.words(command, place), {}
    if script := project.obvious_script():
        return [script], {}
    raise InputError(
        f"{project.folder}: no train.py or main.py, so it is unclear what to run. "
        f"Give the command after the options, or set `command:` in {FILE}."
    )


def _with_interpreter(command: list[str]) -> list[str]:
    return ["python", *command] if command[0].endswith(".py") else command
