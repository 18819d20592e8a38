"""Run a job in this machine's Docker engine, or in Podman."""

import os
import socket
import threading
from contextlib import suppress

from docker import errors, types
from docker.models.containers import Container
from docker.utils import socket as framing

from packjob import engine, progress
from packjob.build.image import archive
from packjob.build.sandbox.view import Bind
from packjob.runtimes import runtime, watchdog
from packjob.runtimes.runtime import SCRATCH, Launch, Sink
from packjob.store.cache import Cache
from packjob.store.oci import Image


class Docker:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._client = engine.connect("Start it, or use --runtime isolate.")

    def prepare(self, image: Image) -> None:
        with engine.explained("load the image"):
            if not self._client.images.list(_name(image)):
                with progress.step("Loading the image into Docker") as meter:
                    stream = archive.stream(self._cache, image, _name(image))
                    self._client.images.load(meter.watch(image.tag, stream, image.size))

    def start(self, launch: Launch) -> "_Process":
        binds = [Bind(launch.scratch, SCRATCH, True), *launch.binds]
        env = runtime.gpu_variables(launch.image.env(self._cache)) if launch.gpus else {}
        with engine.explained("start the job"):
            # Root could write anywhere in the container, and those files would be lost with it.
            is_root = (user := self._user()).startswith("0:")
            temporary = [types.Mount(path, None) for path in ("/tmp", "/var/tmp") if is_root]
            container = self._client.containers.create(
                _name(launch.image),
                # The image's entry point would run activation scripts before the job's files exist.
                entrypoint=launch.command,
                environment=env | launch.env,
                working_dir=SCRATCH,
                user=user,
                read_only=is_root,
                mounts=[
                    *(t for t in temporary if t["Target"] not in (bind.target for bind in binds)),
                    *(types.Mount(b.target, str(b.source), "bind", not b.writable) for b in binds),
                ],
                **self._gpus(launch.gpus),
                shm_size=launch.shared_memory_mib << 20,
                network_mode="host",
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                log_config=types.LogConfig(type="none"),
                init=not engine.is_podman(self._client),  # its init is a package of its own
                stdin_open=True,
                auto_remove=True,
            )
            return _Process(container)

    def _gpus(self, names: list[str]) -> dict[str, object]:
        if not names:
            return {}
        if names[0].isdecimal():
            groups = list(map(str, os.getgroups()))
            return {"devices": ["/dev/kfd", "/dev/dri"], "group_add": groups}
        if engine.is_podman(self._client):  # it knows them from `nvidia-ctk cdi generate`
            return {"devices": [f"nvidia.com/gpu={name}" for name in names]}
        return {"device_requests": [types.DeviceRequest(device_ids=names, capabilities=[["gpu"]])]}

    def _user(self) -> str:
        """Return the uid and gid that own the user's files, as seen from inside a container."""
        is_rootless = "name=rootless" in self._client.info().get("SecurityOptions", [])
        return "0:0" if is_rootless else f"{os.getuid()}:{os.getgid()}"


def _name(image: Image) -> str:
    return f"packjob:{image.tag}"


class _Process:
    def __init__(self, container: Container) -> None:
        self._container = container
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        try:
            self._attached = container.attach_socket(params=streams)
            container.start()
        except BaseException:
            with suppress(errors.APIError):
                container.remove(force=True)
            raise

    def signal(self, number: int) -> None:
        with suppress(errors.APIError):  # it has just ended
            self._container.kill(number)

    def wait(self, stdout: Sink, stderr: Sink) -> None:
        threading.Thread(target=self._feed, daemon=True).start()
        with watchdog.watching(self._container.id), engine.explained("follow the job"):
            for stream, data in framing.frames_iter(self._attached, tty=False):
                (stdout if stream == framing.STDOUT else stderr)(data)

    def _feed(self) -> None:
        """Copy this process's stdin to the container."""
        connection = getattr(self._attached, "_sock", self._attached)
        with suppress(OSError):
            while data := os.read(0, 1 << 16):
                connection.sendall(data)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_WR)
