"""Call a hook of a source package's build backend."""

import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packjob import parallel
from packjob.build.archives.entries import MTIME, PREFIX
from packjob.build.lock.pypi import known_tools
from packjob.build.lock.sdists import build_environment, cuda_builds, installation
from packjob.build.lock.sdists.build_environment import USED
from packjob.build.lock.sdists.source import Source
from packjob.build.lock.sources import Sources
from packjob.errors import PackjobError, SourceBuildError, check_disk_full
from packjob.pins import Build, Environment, Package

# Without these, flash-attn and its kin ask GitHub for a wheel, which a build cannot reach.
_NO_DOWNLOAD = ("FLASH_ATTENTION_FORCE_BUILD", "CAUSAL_CONV1D_FORCE_BUILD", "MAMBA_FORCE_BUILD")
_FRONTEND = Path(__file__).with_name("frontend.py")
# A checkout has no tags, so the backends that would ask git are given the version.
_VERSION_VARIABLES = (
    *("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION"),
    *("POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS"),
)
_ANOTHER_DATE = {"FAKETIME": "+400d", "NO_FAKE_STAT": "1"}
_NO_NVCC = re.compile(r"/no-cuda\b")  # where the frontend says CUDA is, if there is none
_CONDAS_CUDA = {
    "CONDA_PREFIX": f"/{PREFIX}",
    "CPATH": f"/{PREFIX}/targets/x86_64-linux/include",
    "LIBRARY_PATH": f"/{PREFIX}/targets/x86_64-linux/lib",
}
_ACTIVATE = Path(__file__).parents[2] / "image/activate.sh"


class BuildError(SourceBuildError):
    """Reports that a backend failed."""

    def __init__(self, package: Package, log: str, python: str) -> None:
        self.log = log
        end = "".join(f"\n  {line}" for line in log.strip().splitlines()[-25:])
        remedy = (
            "Pin a version that has a wheel, or add what it lacks to environment.system "
            "(libraries) or environment.build_tools (Python packages). A build has no network."
        )
        if known_tools.needs_older_python(log, python):
            remedy = "Pin a later version of it, or set environment.python to 3.11 or earlier."
        super().__init__(
            package.name,
            f"{package.name} {package.version} failed to build from source:{end}\n{remedy}",
        )


@contextmanager
def run(
    hook: str, sources: Sources, package: Package, build: Build, used: Sequence[Package]
) -> Iterator[Path]:
    """Call the hook, and yield the folder with its result. `used` are wheels for it to import."""
    cache, locked = sources.cache, sources.locked
    sources.fetch([package, *build.tools])
    with cache.workspace() as folder:
        unpacked = installation.of_used(sources, used)
        builder = build_environment.choose(sources, build, folder, unpacked)
        source = Source.unpack(cache, package, build.subdirectory, folder / "source")
        for name in ("out", "home", "tmp"):
            (folder / name).mkdir()
        python = installation.of_tools(sources, build, builder, folder)
        programs = [f"{builder.folder}/{name}/bin" for name in ("tools", USED)[: 1 + bool(used)]]
        env = builder.env | {
            "PATH": ":".join([*programs, builder.env["PATH"]]),
            "HOME": f"{builder.folder}/home",
            "TMPDIR": f"{builder.folder}/tmp",
            "SOURCE_DATE_EPOCH": str(MTIME),
            "TZ": "UTC",
            "PYTHONHASHSEED": "0",
            "PYTHONUTF8": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        if sources.clock:
            shutil.copyfile(sources.clock, folder / "clock.so")
            env |= _ANOTHER_DATE | {"LD_PRELOAD": f"{builder.folder}/clock.so"}
        if package.source == "git":
            env |= dict.fromkeys(_VERSION_VARIABLES, package.version)
        command = [python, "-c", _FRONTEND.read_text(), hook, f"{builder.folder}/out"]
        command += source.backend
        if "torch" in build.uses and source.has_cuda_extension:
            env |= {"PACKJOB_CUDA_EXTENSION": "1", "MAX_JOBS": str(parallel.workers())}
            env |= dict.fromkeys(_NO_DOWNLOAD, "TRUE")
            if not locked.base and cuda_builds.may_have_nvcc(locked):
                # conda's nvcc comes with a compiler of a version that it accepts.
                env |= _CONDAS_CUDA
                command = ["bash", "-c", _ACTIVATE.read_text(), "bash", *command]
        done = subprocess.run(
            builder.wrap(source.home.relative_to(folder), command),
            cwd=source.home,
            env=env,
            umask=0o022,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if done.returncode or not any((folder / "out").iterdir()):
            raise _failure(locked, package, done.stdout.decode(errors="replace"))
        yield folder / "out"


def _failure(locked: Environment, package: Package, log: str) -> PackjobError:
    check_disk_full(log)
    if _NO_NVCC.search(log):
        return cuda_builds.no_nvcc(package, cuda_builds.Torch.of(locked, {}))
    return BuildError(package, log, locked.python.version)
