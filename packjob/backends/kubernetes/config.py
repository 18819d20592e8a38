"""The `kubernetes` table of a project and of a site."""

import posixpath
import re
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Self

from packjob.spec.backend_config import BackendConfig, BackendOptions, MergeContext
from packjob.spec.parsing import quantities
from packjob.spec.parsing.schema import Line, Many, Section, matching, named, parsed

USER_ID = 1000
OWN_PREFIX = "packjob/"  # of packjob's labels

_WORD = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_DOMAIN = rf"(?=[^/]{{1,253}}(/|$)){_WORD}(\.{_WORD})*"
LABEL_VALUE = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = rf"({_DOMAIN}/)?{LABEL_VALUE}"
LABEL_REMEDY = (
    "Kubernetes takes up to 63 letters, digits and . _ -, with a letter or a digit at each end."
)
_KEY_REMEDY = f"{LABEL_REMEDY} A domain and a slash may come first."
_NAME_REMEDY = (
    "Kubernetes takes lower-case letters, digits and -, with a letter or a digit at each end."
)
_TAINT = rf"{_KEY}(={LABEL_VALUE})?(:(NoSchedule|PreferNoSchedule|NoExecute))?"

Name = Annotated[str, matching(_DOMAIN, _NAME_REMEDY)]
Key = Annotated[str, matching(_KEY, _KEY_REMEDY)]
Value = Annotated[str, matching(LABEL_VALUE, LABEL_REMEDY)]
_KEYED = named(rf"(?!{OWN_PREFIX}){_KEY}", f"{_KEY_REMEDY} {OWN_PREFIX} is reserved.")
Taint = Annotated[str, matching(_TAINT, "Write KEY[=VALUE][:EFFECT], like gpu=true:NoSchedule.")]
Id = Annotated[int, parsed(partial(quantities.whole, least=1))]


@dataclass(frozen=True)
class Volume:
    """The volume that holds the source of a mount."""

    kind: str  # claim, nfs or node
    source: str = ""  # the claim's name, or the server
    path: str = ""  # within the claim, or on the server

    @classmethod
    def parse(cls, text: str) -> Self:
        if text == "node":
            return cls(text)
        if claim := re.fullmatch(r"claim:([^/]+)(.*)", text):
            path = posixpath.normpath(f"/{claim[2].lstrip('/')}")
            if re.fullmatch(_DOMAIN, claim[1]):
                return cls("claim", claim[1], path)
        if export := re.fullmatch(r"nfs:([^/\s]+):(/.*)", text):
            return cls("nfs", *export.groups())
        raise ValueError(
            f'"{text}" is not a volume. Write claim:NAME[/FOLDER], nfs:SERVER:/PATH or node.'
        )


class ProjectTable(Section):
    """The Kubernetes settings of a job."""

    priority_class: Name | None = None
    runtime_class: Name | None = None
    service_account: Name | None = None
    node_selector: Annotated[dict[str, Value], _KEYED] = {}
    tolerations: Many[Taint] = []
    labels: Annotated[dict[str, Value], _KEYED] = {}
    annotations: Annotated[dict[str, str], _KEYED] = {}

    @classmethod
    def _advice(cls, key: str) -> str:
        if key in SiteTable.model_fields:
            return "It belongs in the site's file."
        return super()._advice(key)


class SiteTable(ProjectTable):
    """How the cluster is reached, and the Kubernetes settings of all its jobs."""

    kubeconfig: Line | None = None
    context: Line | None = None
    namespace: Annotated[str, matching(_WORD, _NAME_REMEDY)] | None = None
    claim: Name | None = None
    user: Id = USER_ID
    group: Id = USER_ID
    fs_group: Id | None = None
    pull_secrets: Many[Name] = []
    volumes: Annotated[
        dict[str, Annotated[Volume, parsed(Volume.parse)]],
        named(r"/[^:]*", "Write the absolute path at which `mounts:` names the volume."),
    ] = {}
    gpu_resource: Key = "nvidia.com/gpu"
    gpu_label: Key = "nvidia.com/gpu.product"
    queue_label: Key = "kueue.x-k8s.io/queue-name"


@dataclass(frozen=True)
class Options(BackendOptions):
    """The site's and the project's tables, merged for one unit."""

    priority_class: str | None = None
    runtime_class: str | None = None
    service_account: str | None = None
    node_selector: dict[str, str] = field(default_factory=dict)
    tolerations: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)


def _merge(site: SiteTable, project: ProjectTable, _: MergeContext) -> Options | None:
    """Join the tolerations. For other keys, the project wins. Return None if nothing is set."""
    options = Options(
        priority_class=project.priority_class or site.priority_class,
        runtime_class=project.runtime_class or site.runtime_class,
        service_account=project.service_account or site.service_account,
        node_selector=site.node_selector | project.node_selector,
        tolerations=site.tolerations + project.tolerations,
        labels=site.labels | project.labels,
        annotations=site.annotations | project.annotations,
    )
    return None if options == Options() else options


CONFIG = BackendConfig(ProjectTable, SiteTable, Options, _merge, private_keys=("kubeconfig",))
