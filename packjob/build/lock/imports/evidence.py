"""Collect the packages that a project names outside its dependency file, as in its README."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from packjob import text
from packjob.build.lock.files import formats
from packjob.build.lock.files.requirements import Line, normalised
from packjob.build.lock.imports import providers
from packjob.errors import InputError

_FILES = (
    "[Rr][Ee][Aa][Dd][Mm][Ee]*",
    "INSTALL*",
    "Dockerfile*",
    "docker/Dockerfile*",
    "install*.sh",
)
_COMMAND = re.compile(r"\b(pip3?|conda|mamba)\s+install\s([^\n`#&;|]*)")
_PYTHON = re.compile(r"\bcreate\b[^\n`]{0,100}\bpython==?3\.(\d+)")
_REPOSITORY = re.compile(r"git\+https://[\w.-]+/[\w./-]*?([\w-]+)(?:\.git)?(?:@[\w./-]+)?")
_TAKES_A_VALUE = re.compile(r"-[cefinrt]|--(channel|name|requirement|find-links|[\w-]*index-url)")
_ASSERTION = re.compile(r"""^assert (\w+)\.__version__ *== *["'](\d[\w.]*)["']""", re.M)
_FROM_CONDA = {"pytorch": "torch"}


@dataclass(frozen=True)
class Evidence:
    pip: list[Line]
    conda: list[Line]  # as pip would name them; PyPI may have another project of such a name
    python_minor: int | None

    @classmethod
    def of(cls, folder: Path, unused_files: Sequence[str], code: Mapping[str, str]) -> "Evidence":
        """`code` has the text of the job's modules, by their names."""
        pip, conda, minors = list(_asserted(code)), list[Line](), list[str]()
        for name in unused_files:
            with suppress(InputError):  # a fault in a file that is not used stops nothing
                pip += formats.listed(folder, name)
        for path in (path for pattern in _FILES for path in sorted(folder.glob(pattern))):
            if not path.is_file() or path.stat().st_size > text.MAX_BYTES:
                continue
            name, source = str(path.relative_to(folder)), re.sub(r"\\\r?\n", " ", text.read(path))
            minors += _PYTHON.findall(source)
            for program, words in _COMMAND.findall(source):
                is_pip = program.startswith("pip")
                found = (Line(name, each) for each in _requirements(words, is_pip))
                (pip if is_pip else conda).extend(found)
        return cls(pip, conda, int(minors[0]) if minors else None)

    def naming(self, distributions: Sequence[str]) -> Line | None:
        """Return the first line for one of these, preferring a line with a version."""
        lines = [line for line in self.pip + self.conda if line.name in distributions]
        return min(lines, key=lambda line: not re.search("[<=>@]", line.text), default=None)

    def for_module(self, top: str) -> Line | None:
        """Return a line for pip whose name is the module's, give or take a "py" or "python"."""
        wanted = _stem(normalised(top))
        return next((line for line in self.pip if line.name and _stem(line.name) == wanted), None)


def _asserted(code: Mapping[str, str]) -> Iterator[Line]:
    """Yield a pin for each well-known package whose version the code asserts."""
    for name, source in code.items():
        for module, version in _ASSERTION.findall(source):
            yield from (Line(name, f"{names[0]}=={version}") for names in providers.of(module))


def _requirements(command: str, is_pip: bool) -> Iterator[str]:
    words = [word.strip("\"'") for word in command.split()]
    for before, word in zip(["", *words], words, strict=False):
        if repository := _REPOSITORY.fullmatch(word):
            yield f"{repository[1]} @ {word}"
        elif not _TAKES_A_VALUE.fullmatch(before) and "://" not in word:
            with suppress(InvalidRequirement):
                yield str(Requirement(word if is_pip else _as_pip(word)))


def _as_pip(spec: str) -> str:
    name, *rest = re.split(r"(?=[<=>])", spec, maxsplit=1)
    version = re.sub(r"^=([\d.]*\d)(=.*)?$", r"==\1.*", "".join(rest))
    return _FROM_CONDA.get(name, name) + version


def _stem(name: str) -> str:
    return re.sub(r"^py(thon|torch)?-|-py(thon|torch)?$", "", name).replace("-", "")
