"""Handle setup.py and setup.cfg, whose requirements uv finds by running them."""

import re
from pathlib import Path

from packjob import text
from packjob.build.lock.files import toml
from packjob.build.lock.files.requirements import Line, Requirements

_BUILDERS = ("flit", "hatch", "pdm", "poetry", "setuptools", "setuptools_scm", "uv")
_SPECIFIER = r" ?(?:[=~<>!]=|[<>]) ?\d[\w.]*\*?"
_VERSIONED = re.compile(
    rf"(?:^|[\"'])[ \t]*([A-Za-z][\w.-]*{_SPECIFIER}(?: ?,{_SPECIFIER})*)[ \t\r]*(?=$|[\"'#])", re.M
)
_EXTENSION = re.compile(
    r"ext[_-]modules|cffi_modules|rust_extensions|skbuild|scikit.build|mesonpy|maturin"
)


def statements(folder: Path, name: str) -> dict[str, list[str]]:
    return {name: [f"content {text.digest(*description(folder / Path(name).parent))}"]}


def requirements(folder: Path, name: str, extras: list[str]) -> Requirements:
    found = re.search(r"python_requires\s*=\s*[\"']?([<>=~!][^\"'\n]+)", text.read(folder / name))
    return Requirements(
        python=Line(name, found[1]) if found else None,
        pip=[editable(name, extras)],
        hinted=hinted(folder, name),
    )


def hinted(folder: Path, name: str) -> list[Line]:
    """Return what looks like a requirement with a version, in the texts that describe a package."""
    texts = description(folder / Path(name).parent)
    found = (match[1].replace(" ", "") for each in texts for match in _VERSIONED.finditer(each))
    return [Line(name, each) for each in dict.fromkeys(found)]


def editable(name: str, extras: list[str]) -> Line:
    """Return the requirement line that installs the package which the file describes."""
    home = Path(name).parent
    path = f"./{home}" if home.parts and not home.is_absolute() else str(home)
    return Line(name, f"-e {path}[{','.join(extras)}]".removesuffix("[]"))


def cfg_lists_dependencies(folder: Path) -> bool:
    return "install_requires" in text.read(folder / "setup.cfg")


def description(home: Path) -> list[str]:
    """Return the texts that determine a package's metadata, without running any of them."""
    data = toml.read(home, "pyproject.toml")
    tables = [("build-system",), ("project",), *(("tool", builder) for builder in _BUILDERS)]
    texts = [line for keys in tables for line in toml.settings(data, *keys)]
    texts += [text.read(home / n) for n in ("setup.py", "setup.cfg") if (home / n).is_file()]
    if any("requirements" in each for each in texts):
        lists = [*home.glob("requirements*.txt"), *home.glob("requirements/*.txt")]
        texts += map(text.read, sorted(lists))
    return texts


def builds_an_extension(home: Path) -> bool:
    return any(map(_EXTENSION.search, description(home)))
