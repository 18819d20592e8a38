"""Build a base image with Docker. It is pinned once built, since the build is not reproducible."""

import io
import json
import re
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from packjob import platforms, progress, text
from packjob.build.lock.files import formats
from packjob.errors import InputError, PackjobError
from packjob.pins import LOCK_FILE
from packjob.spec.project import Project
from packjob.store import leaks, snapshot, tars
from packjob.store.cache import Cache, chunks
from packjob.store.oci import Image, Layer

_IN_CONTEXT = ".packjob.Dockerfile"


def statements(project: Project) -> dict[str, list[str]]:
    """Hash the Dockerfile and the files that it names.

    Copied code is not part of the environment.
    """
    source = text.read(_path(project))
    copied = re.findall(
        r"(?im)^\s*(?:COPY|ADD)\s(.*)", "\n".join(text.lines(source)).replace("\\\n", "")
    )
    words = {
        word.lstrip("/") for line in copied for word in re.findall(r"[^\s\[\]\",]+", line)[:-1]
    }
    names = [word for word in words if re.match(r"[\w*]|\./\w", word) and "**" not in word]
    files = {path for name in [*names, *formats.CANDIDATES] for path in project.folder.glob(name)}
    found = {str(project.file.environment.dockerfile): [f"content {text.digest(source)}"]}
    for path in sorted(files):
        if path.is_file() and path.suffix != ".py" and path.stat().st_size <= text.MAX_BYTES:
            found[f"copied {path.relative_to(project.folder)}"] = [text.digest(text.read(path))]
    found.pop(f"copied {LOCK_FILE}", None)
    return found


def is_unchanged(project: Project, earlier: dict[str, list[str]]) -> bool:
    """Compare with `earlier`, the inputs of a lock. A deleted copied file counts as a change."""
    now = statements(project)
    return now == {k: v for k, v in earlier.items() if k in now or k.startswith("copied ")}


def build(project: Project, platform: str, cache: Cache) -> Image:
    from docker import errors

    from packjob import engine

    name = project.file.environment.dockerfile
    client = engine.connect(f"It is needed to build {name}; or name an image as environment.base.")
    progress.say(f"Building {name} with Docker. The result is pinned, but cannot be made again.")
    foreign = {} if platform == platforms.of_processor() else {"platform": platform}
    with engine.explained(f"build {name}"), tempfile.TemporaryFile(dir=cache.scratch()) as file:
        _write_context(project, file)
        try:
            built, _ = client.images.build(
                fileobj=file, custom_context=True, dockerfile=_IN_CONTEXT, forcerm=True, **foreign
            )
        except errors.BuildError as error:
            raise PackjobError(
                f"{name} failed to build: {error.msg}{engine.log_end(error)}\nCorrect the file."
            ) from None
        file.seek(0)
        file.truncate()
        file.writelines(built.save())
        file.seek(0)
        return _load(file, cache)


def check_shareable(project: Project, cache: Cache) -> None:
    """Raise an error if a file that the Dockerfile can copy contains a token."""
    with cache.workspace() as scratch:
        with (context := scratch / "context.tar").open("wb") as file:
            _write_context(project, file)
        leaks.refuse("the image", leaks.in_code(context), leaks.REMEDY)


def _path(project: Project) -> Path:
    path = project.folder / str(project.file.environment.dockerfile)
    if not path.is_file():
        place = project.document.place("environment", "dockerfile")
        raise InputError(f"{place}: there is no file {path}.")
    return path


def _write_context(project: Project, file: IO[bytes]) -> None:
    """Write the build context: the snapshot (so no token files), filtered by .dockerignore."""
    from docker.utils.build import PatternMatcher

    ignore = project.folder / ".dockerignore"
    lines = map(str.strip, text.lines(text.read(ignore))) if ignore.is_file() else []
    matcher = PatternMatcher([line for line in lines if line and not line.startswith("#")])
    members = snapshot.select(project.folder.resolve(), [*project.inputs, LOCK_FILE])
    kept = [member for member in members if not matcher.matches(member.name)]
    file.writelines(tars.tar([*kept, tars.Member(_IN_CONTEXT, _path(project).resolve())]))
    file.seek(0)


def _load(saved: IO[bytes], cache: Cache) -> Image:
    from packjob.build.archives.layer import compressed

    with tarfile.open(fileobj=saved) as tar:

        def member(name: str) -> IO[bytes]:
            return tar.extractfile(name) or io.BytesIO()

        manifest = json.load(member("manifest.json"))[0]
        config = json.load(member(manifest["Config"]))
        layers = []
        for name, diff_id in zip(manifest["Layers"], config["rootfs"]["diff_ids"], strict=True):
            is_gzipped = member(name).read(2) == b"\x1f\x8b"  # as newer engines save them
            content = chunks(member(name))
            blob = cache.add(content if is_gzipped else compressed(content))
            layers.append(Layer(blob, diff_id, "Dockerfile"))
    start = {"Env": config["config"].get("Env") or []}
    return Image.assemble(cache, f"{config['os']}/{config['architecture']}", layers, start)
