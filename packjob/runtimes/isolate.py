"""The isolate runtime: the image as a folder, entered with packjob's own bubblewrap."""

import os
import selectors
import shutil
from pathlib import Path

from packjob.archives import unpack
from packjob.errors import PackjobError
from packjob.lock import tools
from packjob.runtimes import machine
from packjob.runtimes.runtime import SCRATCH, Launch, Sink
from packjob.sandbox import bubblewrap
from packjob.sandbox.view import Bind, View
from packjob.store.cache import Cache
from packjob.store.oci import Image

_NAME_FILES = ("/etc/hosts", "/etc/resolv.conf")
_USER_FILES = ("passwd", "group")


class Isolate:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def prepare(self, image: Image) -> None:
        wanted = "{os}/{architecture}".format(**image.configuration(self._cache))
        if cause := tools.sandbox_obstacle(wanted, self._cache):
            raise PackjobError(
                f"the isolate runtime cannot start here: {cause}. "
                "Use --runtime docker, or submit to a cluster with --site NAME."
            )
        unpack.root(self._cache, image)

    def start(self, launch: Launch) -> "_Process":
        root, scratch = unpack.root(self._cache, launch.image), launch.scratch
        (scratch / "tmp").mkdir()
        binds = [Bind(scratch, SCRATCH, True), Bind(scratch / "tmp", "/tmp", True)]
        binds += [Bind(Path(name), name) for name in _NAME_FILES if Path(name).exists()]
        for name in _USER_FILES:  # the root is read-only, and the agent adds the job's user
            shutil.copyfile(root / "etc" / name, scratch / name)
            binds.append(Bind(scratch / name, f"/etc/{name}", True))

        env = launch.image.env(self._cache) | launch.env
        if launch.gpus:
            binds += machine.gpu_driver()
            paths = [*env.get("LD_LIBRARY_PATH", "").split(":"), machine.DRIVER_FOLDER]
            env["LD_LIBRARY_PATH"] = ":".join(dict.fromkeys(filter(None, paths)))
        devices = machine.gpu_devices() if launch.gpus else []
        view = View(root, SCRATCH, binds + launch.binds, devices)
        return _Process(tools.bubblewrap(self._cache), view, launch.command, env)


class _Process(bubblewrap.Sandboxed):
    def wait(self, stdout: Sink, stderr: Sink) -> None:
        with self.process, selectors.DefaultSelector() as selector:
            for pipe, sink in ((self.process.stdout, stdout), (self.process.stderr, stderr)):
                assert pipe is not None
                selector.register(pipe, selectors.EVENT_READ, sink)
            while selector.get_map():
                for ready, _ in selector.select():
                    if data := os.read(ready.fd, 1 << 16):
                        ready.data(data)
                    else:
                        selector.unregister(ready.fileobj)
