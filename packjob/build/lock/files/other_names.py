"""Find a dependency file that has none of the standard names."""

import re
from pathlib import Path

from packjob import text

_FOLDERS = (
    "requirements",
    "conda",
    "env",
    "envs",
    "environment",
    "environments",
    "setup",
    "docker",
)
_LIST = re.compile(r"(.*requ?ire?ments?.*|reqs?|deps|dependencies)(\.txt|\.in|\.pip)|requirements")
_NOT_FOR_JOBS = {
    *("dev", "develop", "development", "test", "tests", "testing", "doc", "docs", "lint", "ci"),
    *("build", "optional", "extra", "extras", "demo", "readthedocs", "meta", "constraints"),
    *("mac", "macos", "osx", "m1", "win", "windows", "rocm", "amd", "tpu"),
}
_PREFERRED = {"gpu", "cuda", "linux", "train", "training", "base", "main", "runtime", "core"}


def present(project: Path, script: str | None) -> list[str]:
    """List the candidates, best first: in the project's folder, beside the script, or below."""
    beside = [Path(script).parent] if script and ".." not in Path(script).parts else []
    found: list[str] = []
    for inner in dict.fromkeys([Path(), *beside, *map(Path, _FOLDERS)]):
        if inner.is_absolute() or not (project / inner).is_dir():
            continue
        paths = [path for path in (project / inner).iterdir() if _is_dependency_file(path)]
        found += [str(inner / path.name) for path in sorted(paths, key=_rank)]
    return found


def _is_dependency_file(path: Path) -> bool:
    is_conda = path.suffix in (".yml", ".yaml")
    is_listed = path.parent.name == "requirements" and path.suffix == ".txt"
    if not (is_conda or is_listed or path.name == "Pipfile" or _LIST.fullmatch(path.name.lower())):
        return False
    if _words(path) & _NOT_FOR_JOBS or not path.is_file() or path.stat().st_size > text.MAX_BYTES:
        return False
    if not is_conda:
        return True
    source = text.read(path)
    has_list = re.search(r"(?m)^dependencies:\s*(#.*\s*)*[-\[](?!\s*name:)", source)
    return bool(has_list and re.search(r"(?m)^channels:|\b(python|pip)\b", source))


def _rank(path: Path) -> tuple[bool, bool, bool, int, str]:
    words = _words(path)
    is_list = path.suffix not in (".yml", ".yaml")
    return "cpu" in words, not words & _PREFERRED, is_list, len(path.name), path.name


def _words(path: Path) -> set[str]:
    return set(re.split(r"[^a-z0-9]+", path.name.lower()))
