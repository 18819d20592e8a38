"""The sites in the config folder."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from packjob import atomic, folders, progress
from packjob.backends import registry
from packjob.backends.base import Backend
from packjob.backends.kubernetes.client.kubectl import Kubectl
from packjob.backends.kubernetes.config import SiteTable
from packjob.errors import InputError
from packjob.sites import choices, site_file, summary
from packjob.sites.discovery import KUBERNETES, Discovery, discover
from packjob.spec.parsing.document import Document, Keys
from packjob.spec.settings import Settings
from packjob.spec.site import Site, SiteFile, path_of
from packjob.store.registry.reference import Reference
from packjob.transport.base import Transport

_TAKE_A_FILE = ("-F", "-i")  # of ssh's options


@dataclass(frozen=True)
class Listing:
    name: str
    path: str
    default: bool
    scheduler: str | None = None
    ssh: str | None = None
    problem: str | None = None  # why its file cannot be read
    context: str | None = None
    namespace: str | None = None

    @property
    def where(self) -> str:
        if self.scheduler != KUBERNETES:
            return self.problem or self.ssh or "this machine"
        return "/".join(filter(None, [self.context or "the current context", self.namespace]))


def add(name: str, flags: Mapping[str, str | None], overwrite: bool) -> tuple[Path, Discovery]:
    """`flags` are keys of the file or of its `kubernetes` table, as they were typed."""
    path, given = path_of(name), _checked(flags)
    if os.path.lexists(path) and not overwrite:
        raise InputError(
            f'site "{name}": {path} is there already. Edit it, choose another name, or pass '
            "--force to replace it."
        )
    if given.scheduler == KUBERNETES:  # for a message that names the flag
        Kubectl.from_kubeconfig(given.table(SiteTable), "with --context")
    host = login_host(given)
    progress.say(f"Looking at {host.name}")
    found = discover(host, given)
    text = site_file.render(summary.lines(found), choices.settings(found, given))
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic.write(path, text)
    return path, found


def every() -> Iterator[Listing]:
    """A file that cannot be read does not hide the others."""
    default = Settings.load().site
    for path in sorted(folders.config().glob("sites/[!.]*.yaml")):
        known = (path.stem, str(path), path.stem == default)
        try:
            keys = Site.load(path.stem).file
        except (InputError, OSError) as error:
            yield Listing(*known, problem=str(error))
        else:
            own = keys.table(SiteTable)
            yield Listing(*known, keys.scheduler, keys.ssh, None, own.context, own.namespace)


def login_host(keys: SiteFile) -> Transport:
    return (registry.load(keys.scheduler) if keys.scheduler else Backend).connect(keys)


def _checked(flags: Mapping[str, str | None]) -> SiteFile:
    def flag_of(keys: Keys) -> str:
        return f"--{keys[keys[0] == KUBERNETES]}".replace("_", "-")

    typed = {key: text for key, text in flags.items() if text is not None}
    table = {key: typed.pop(key) for key in SiteTable.model_fields if key in typed}
    if table and (kind := typed.setdefault("scheduler", KUBERNETES)) != KUBERNETES:
        raise InputError(f"--{min(table)} is for Kubernetes, not for {kind}. Leave one flag out.")
    given = SiteFile.of(Document("flags", {**typed, KUBERNETES: table}), flag_of)
    if given.scheduler == KUBERNETES and given.ssh:
        raise InputError("--ssh: Kubernetes is reached through your kubeconfig. Leave it out.")
    if (file := given.table(SiteTable).kubeconfig) and not Path(_absolute(file)).is_file():
        raise InputError(f"--kubeconfig: there is no file {file}. Name the one from the admin.")
    if given.ssh_options and not given.ssh:
        raise InputError("--ssh-options: there is no host to use them for. Add --ssh HOST.")
    if given.registry:
        Reference.parse(f"{given.registry.rstrip('/')}/project", "--registry")
    # The site is used from other folders than this one.
    options = [
        _absolute(word) if flag in _TAKE_A_FILE and word != "none" else word
        for flag, word in zip(["", *given.ssh_options], given.ssh_options, strict=False)
    ]
    return given.model_copy(update={"ssh_options": options})


def _absolute(path: str) -> str:
    return str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111 (Path's fails on ~nobody)
