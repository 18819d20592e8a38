"""Load a cluster's settings from sites/NAME.yaml in the config folder."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar, Self

from packjob import folders
from packjob.errors import InputError, suggestion
from packjob.spec.backend_config import WithBackendTables
from packjob.spec.parsing import versions
from packjob.spec.parsing.document import Document
from packjob.spec.parsing.schema import Line, Many, Section, Variables, Words, matching, parsed
from packjob.spec.parsing.versions import Versioned
from packjob.spec.paths import Mount
from packjob.spec.resources import Size
from packjob.spec.settings import Settings
from packjob.spec.tables.gpus import GpuType
from packjob.spec.tables.project_file import Account, Mounts, Platform

Destination = Annotated[
    str, matching(r"[^-\s]\S*", "Write what you give ssh: HOST, USER@HOST or an alias.")
]

_ON_A_NODE = "Write an absolute path, or one that starts with a variable of the node."

# The variables that set where libraries store downloads, and their folders in a site's cache.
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


def _cache(text: str) -> Mount:
    if not text.startswith("/") or ":" in text:
        raise ValueError(f'"{text}" is not valid. Write an absolute path that the nodes see.')
    return Mount.parse(text)


class Setup(Section):
    """Lines for a login shell, such as `module load`. Commands get its variables."""

    login: Many[str] = []
    node: Many[str] = []


class TimeLimits(Section):
    """The site's limits on a job's time. Each may be a template of the resources."""

    default: Line | None = None
    max: Line | None = None


class SiteFile(Versioned, WithBackendTables):
    is_site: ClassVar[bool] = True

    scheduler: Line | None = None
    runtime: Line | None = None
    platform: Platform | None = None
    ssh: Destination | None = None
    ssh_options: Words = []
    registry: Line | None = None
    store: Line = "~/.packjob"
    cache: Annotated[Mount, parsed(_cache)] | None = None
    node_cache: Annotated[str, matching(r"[/$].*", _ON_A_NODE)] | None = None
    node_cache_size: Size = 50 << 10
    setup: Setup = Setup.model_construct()
    time: TimeLimits = TimeLimits.model_construct()
    submit_command: Words = []
    account: Account | None = None
    queue: Line | None = None
    mounts: Mounts = []
    env: Variables = {}
    pass_env: Many[Line] = []
    gpu_types: dict[str, GpuType] = {}


@dataclass(frozen=True)
class Site:
    name: str | None = None  # None: this machine, with no file
    file: SiteFile = field(default_factory=SiteFile.model_construct)
    document: Document = field(default_factory=lambda: Document("the site"))

    @property
    def env(self) -> dict[str, str]:
        """Return the environment variables that the site sets for every job."""
        cache = self.file.cache
        cached = {name: f"{cache.target}/{sub}" for name, sub in _CACHES.items()} if cache else {}
        return cached | self.file.env

    @classmethod
    def chosen(cls, name: str | None) -> Self:
        """Load the named site, or else the default site from the user's settings."""
        return cls.load(name or Settings.load().site)

    @classmethod
    def load(cls, name: str | None) -> Self:
        if name is None:
            return cls()
        path = path_of(name)
        if not path.is_file():
            known = [file.stem for file in path.parent.glob("*.yaml")]
            remedy = (
                suggestion(name, known) if known else f"Run `packjob site add {name} --ssh HOST`."
            )
            raise InputError(f'site "{name}": there is no {path}. {remedy}')
        source = versions.read(path, str(path))
        return cls(name, SiteFile.of(source), source)


def path_of(name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f'site "{name}": invalid name. Pass the NAME of the file sites/NAME.yaml.')
    return folders.config() / "sites" / f"{name}.yaml"
