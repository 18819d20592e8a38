"""One user's mini cluster: its containers, its files and its site."""

import importlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import yaml
from docker import errors
from docker.models.containers import Container

from packjob import atomic, engine, folders, records
from packjob.backends.mini.service import LOOPBACK, Service, Start, Unmasking
from packjob.errors import InputError, suggestion
from packjob.pools import system
from packjob.spec.site import path_of
from packjob.store.cache import Cache

KINDS = {
    "htcondor": "packjob.backends.htcondor.mini_cluster",
    "slurm": "packjob.backends.slurm.mini_cluster",
    "kubernetes": "packjob.backends.kubernetes.mini_cluster",
}

LABEL = "packjob.pool"
_HEADING = "# Written by `packjob pool up`, and removed by `packjob pool down`.\n"
_MARK = "made-by-packjob"
# All that a pool keeps in its folder.
_FILES = ("key", "key.pub", "known_hosts", "kubeconfig", "ssh_config", _MARK)


class Kind(Protocol):
    def assemble(self, pool: "Pool", start: Start) -> dict[str, object]:
        """Start the services, wait until they take jobs, and give the site's keys."""


class Pool:
    def __init__(self, kind: str) -> None:
        if kind not in KINDS:
            raise InputError(f'there is no mini cluster for "{kind}". {suggestion(kind, KINDS)}')
        self.kind = kind
        self.site = f"mini-{kind}"
        self.folder = folders.config() / "pools" / kind
        # Each config folder has pools of its own, so that users of one engine don't meet.
        self.name = f"packjob-{self.site}-{records.fingerprint(str(self.folder))[:8]}"
        self.labels = {LABEL: self.name}
        self.image = system.tag(kind)
        self.client = engine.connect("A mini cluster needs it; `packjob submit` alone does not.")
        self.client.api.__class__ = Unmasking

    def up(self, cache: Cache, start: Start | None = None) -> None:
        """Leaves a pool that is running as it is, and replaces what is left of one that is not."""
        path = path_of(self.site)
        if os.path.lexists(path) and not _is_ours(path):
            raise InputError(f"{path}: packjob did not write this site. Rename it, and try again.")
        for taken in () if self._owns_folder() else (self.folder / name for name in _FILES):
            if os.path.lexists(taken):
                raise InputError(f"{taken}: the pool needs this name. Move it, and try again.")
        kind: Kind = importlib.import_module(KINDS[self.kind])
        with engine.explained("start the pool"), cache.lock(self.name):
            states = {c.status for c in self._containers() if c.name.startswith(self.name)}
            if states == {"running"} and path.exists():
                return
            self._clear()
            system.ensure(self.client, self.kind, cache)
            try:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                (self.folder / _MARK).touch()
                keys = kind.assemble(self, start or self._start)
                path.parent.mkdir(exist_ok=True)
                atomic.write(path, _HEADING + yaml.safe_dump(keys, sort_keys=False))
            except BaseException:
                self._clear()
                raise

    def down(self) -> None:
        with engine.explained("remove the pool"):
            self._clear()
            for image in self.client.images.list(self.image.partition(":")[0]):
                with suppress(errors.APIError):  # another user's pool runs it
                    image.remove()

    def _start(self, service: Service) -> Container:
        return self.client.containers.run(
            self.image,
            service.command,
            name=f"{self.name}-{service.role}",
            labels=self.labels,
            environment=service.env,
            volumes=[f"{source}:{target}" for source, target in service.volumes.items()],
            ports={service.port: (LOOPBACK, None)} if service.port else {},
            init=True,
            detach=True,
            **service.options,
        )

    def _containers(self) -> list[Container]:
        labelled = {"label": f"{LABEL}={self.name}"}
        return list(self.client.containers.list(all=True, filters=labelled, ignore_removed=True))

    def _clear(self) -> None:
        while containers := self._containers():  # the scheduler may be starting a job's
            for container in containers:
                with suppress(errors.NotFound):
                    container.remove(force=True, v=True)
        for kind in (self.client.volumes, self.client.networks):
            for each in kind.list(filters={"label": f"{LABEL}={self.name}"}):
                each.remove()
        if self._owns_folder():
            for name in _FILES:
                (self.folder / name).unlink(missing_ok=True)
            with suppress(OSError):  # the user has files there too
                self.folder.rmdir()
        if _is_ours(path := path_of(self.site)):
            self._forget_pulls(yaml.safe_load(path.read_bytes()).get("registry"))
            path.unlink()

    def _owns_folder(self) -> bool:
        """A pool that packjob 0.1.0 started has no mark, and is known by its site."""
        return (self.folder / _MARK).exists() or _is_ours(path_of(self.site))

    def _forget_pulls(self, registry: str | None) -> None:
        """Jobs' images were pulled into this machine's engine."""
        for image in self.client.images.list():
            for name in image.attrs.get("RepoDigests") or []:
                if name.startswith(f"{registry}/"):
                    with suppress(errors.APIError):
                        self.client.images.remove(name)


def _is_ours(site_file: Path) -> bool:
    return site_file.is_file() and site_file.read_bytes().startswith(_HEADING.encode())
