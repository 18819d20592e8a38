"""Start and remove one user's mini cluster: its containers, its files and its site."""

import os
from contextlib import suppress
from pathlib import Path

import yaml
from docker import errors
from docker.models.containers import Container

from packjob import atomic, engine, folders, plugins, records
from packjob.backends.mini.service import LOOPBACK, PoolContext, Service, Start, SystemPathsClient
from packjob.errors import InputError, suggestion
from packjob.pools import image
from packjob.spec.site import path_of
from packjob.store.cache import Cache

LABEL = "packjob.pool"
_HEADING = "# Written by `packjob pool up`, and removed by `packjob pool down`.\n"
_STRICT = "# The pool is strict.\n"
_MARKER = "made-by-packjob"
# The only files that a mini cluster may write in its folder.
_FILES = ("key", "key.pub", "known_hosts", "kubeconfig", "ssh_config", _MARKER)


def kinds() -> list[str]:
    """List the backends that have a mini cluster."""
    return plugins.names_with(image.MODULE)


class Pool:
    def __init__(self, kind: str) -> None:
        if kind not in (known := kinds()):
            raise InputError(f'there is no mini cluster for "{kind}". {suggestion(kind, known)}')
        self.kind = kind
        self.site = f"mini-{kind}"
        self.folder = folders.config() / "pools" / kind
        # Each config folder has pools of its own, so that users of one engine don't share them.
        self.name = f"packjob-{self.site}-{records.fingerprint(str(self.folder))[:8]}"
        self.labels = {LABEL: self.name}
        self.image = image.tag(kind)
        self.client = engine.connect("A mini cluster needs it; `packjob submit` alone does not.")
        self.client.api.__class__ = SystemPathsClient

    def up(self, cache: Cache, start: Start | None = None, is_strict: bool = False) -> None:
        """Start the pool. A running one is left as it is, and a stopped one is replaced."""
        path = path_of(self.site)
        if os.path.lexists(path) and not _is_ours(path):
            raise InputError(f"{path}: packjob did not write this site. Rename it, and try again.")
        for taken in () if self._owns_folder() else (self.folder / name for name in _FILES):
            if os.path.lexists(taken):
                raise InputError(f"{taken}: the pool needs this name. Move it, and try again.")
        with engine.explained("start the pool"), cache.lock(self.name):
            if self.is_running():
                if is_strict and _STRICT not in path.read_text():
                    raise InputError(
                        f"the pool is up, and is not strict. Run `packjob pool down {self.kind}` "
                        "first, which stops its jobs."
                    )
                return
            self._clear()
            image.ensure(self.client, self.kind, cache)
            try:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                (self.folder / _MARKER).touch()
                context = PoolContext(
                    self.name,
                    self.folder,
                    self.labels,
                    self.client,
                    start or self._start,
                    is_strict,
                )
                keys = image.mini_cluster(self.kind).start(context)
                path.parent.mkdir(exist_ok=True)
                atomic.write(
                    path, _HEADING + _STRICT * is_strict + yaml.safe_dump(keys, sort_keys=False)
                )
            except BaseException:
                self._clear()
                raise

    def is_running(self) -> bool:
        with engine.explained("find the pool"):
            states = {c.status for c in self._containers() if c.name.startswith(self.name)}
        return states == {"running"} and _is_ours(path_of(self.site))

    def down(self) -> None:
        with engine.explained("remove the pool"):
            self._clear()
            for each in self.client.images.list(self.image.partition(":")[0]):
                with suppress(errors.APIError):  # another user's pool runs it
                    each.remove()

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
            self._remove_pulled_images(yaml.safe_load(path.read_bytes()).get("registry"))
            path.unlink()

    def _owns_folder(self) -> bool:
        """Check for the marker file, or for the site, since packjob 0.1.0 wrote no marker."""
        return (self.folder / _MARKER).exists() or _is_ours(path_of(self.site))

    def _remove_pulled_images(self, registry: str | None) -> None:
        """Remove the jobs' images, which the pool pulled into this machine's engine."""
        for each in self.client.images.list():
            for name in each.attrs.get("RepoDigests") or []:
                if name.startswith(f"{registry}/"):
                    with suppress(errors.APIError):
                        self.client.images.remove(name)


def _is_ours(site_file: Path) -> bool:
    return site_file.is_file() and site_file.read_bytes().startswith(_HEADING.encode())
