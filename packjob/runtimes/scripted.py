"""Run the isolate and apptainer runtimes on this machine, with the script that nodes use."""

import ctypes
import os
import selectors
import shutil
import signal
import subprocess
from pathlib import Path

from packjob import platforms
from packjob.build.image import root, sif
from packjob.build.lock import tools
from packjob.errors import PackjobError
from packjob.runtimes import entry
from packjob.runtimes.entry import EntryConfig
from packjob.runtimes.runtime import Launch, Sink
from packjob.store.cache import Cache
from packjob.store.oci import Image

_SET_PARENT_DEATH_SIGNAL = 1


def why_not_isolate(platform: str, cache: Cache) -> str | None:
    """Return why neither bubblewrap nor Apptainer can enter an image on this machine."""
    cause = tools.why_no_sandbox(platform, cache)
    return None if platforms.runs_here(platform) and _has_apptainer() else cause


def _has_apptainer() -> bool:
    return any(map(shutil.which, ("apptainer", "singularity")))


class Isolate:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def prepare(self, image: Image) -> None:
        if cause := why_not_isolate(image.platform(self._cache), self._cache):
            raise PackjobError(
                f"the isolate runtime cannot start here: {cause}. "
                "Use --runtime docker, or submit to a cluster with --site NAME."
            )
        root.of(image, self._cache)

    def start(self, launch: Launch) -> "_Process":
        folder, bwrap = root.of(launch.image, self._cache), tools.bubblewrap(self._cache)
        return _Process(launch, "isolate", folder, bwrap, self._cache)


class Apptainer:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def prepare(self, image: Image) -> None:
        if not _has_apptainer():
            raise PackjobError(
                "there is no apptainer or singularity on PATH. Load it, or use --runtime isolate."
            )
        sif.of(self._cache, image)

    def start(self, launch: Launch) -> "_Process":
        file = self._cache.path(sif.of(self._cache, launch.image).sha256)
        return _Process(launch, "apptainer", file, None, self._cache)


class _Process:
    """A running enter.sh. The kernel kills it when the thread that started it ends."""

    def __init__(
        self, launch: Launch, runtime: str, root: Path, bwrap: Path | None, cache: Cache
    ) -> None:
        config = EntryConfig(
            unit=launch.unit,
            runtime=runtime,
            root=root,
            command=launch.command,
            binds=launch.binds,
            image_env={k: v for k, v in launch.image.env(cache).items() if k not in launch.env},
            pass_env=list(launch.env),  # by name, so that no value is written down
            has_gpus=bool(launch.gpus),
            bwrap=bwrap,
        )
        (scripts := launch.scratch / f"entry-{launch.rank}").mkdir(exist_ok=True)
        for name, text in entry.files(config).items():
            (scripts / name).write_bytes(os.fsencode(text))
        prctl = ctypes.CDLL(None).prctl
        self._process = subprocess.Popen(
            ["sh", scripts / entry.SCRIPT],
            cwd=launch.scratch.parent,
            env=os.environ | launch.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # or the terminal's signals would arrive twice
            preexec_fn=lambda: prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL),
        )

    def signal(self, number: int) -> None:
        self._process.send_signal(number)

    def wait(self, stdout: Sink, stderr: Sink) -> None:
        with self._process as process, selectors.DefaultSelector() as selector:
            for pipe, sink in ((process.stdout, stdout), (process.stderr, stderr)):
                assert pipe is not None
                selector.register(pipe, selectors.EVENT_READ, sink)
            while selector.get_map():
                for ready, _ in selector.select():
                    if data := os.read(ready.fd, 1 << 16):
                        ready.data(data)
                    else:
                        selector.unregister(ready.fileobj)
