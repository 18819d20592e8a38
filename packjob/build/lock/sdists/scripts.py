"""Find which modules a source package's build scripts ask for, without running them."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

_SCRIPTS = ("setup.py", "build.py", "hatch_build.py", "pdm_build.py")
_SETTINGS = ("setup.cfg", "pyproject.toml")
_RECIPES = ("CMakeLists.txt", "meson.build", "Makefile")
_MAX_FILES = 200
# Functions that take the name of a module or of a distribution.
_LOOKUP = re.compile(
    r"find_spec|find_loader|find_module|get_loader|import_module|__import__"
    r"|get_distribution|distribution|require|version"
)
_IMPORT = re.compile(r"\b(?:import|from) +([A-Za-z_]\w*)")
_CIMPORT = re.compile(r"(?m)^\s*(?:cimport +(\w+)|from +(\w+)\S* +cimport)")


@dataclass
class Scripts:
    text: str = ""  # of the scripts and their settings
    modules: set[str] = field(default_factory=set)  # all that are imported or looked for
    required: set[str] = field(default_factory=set)  # those imported outside any `try`

    @classmethod
    def read(cls, home: Path) -> Self:
        """Read the scripts, and the modules of the package that they import."""
        found = cls("\n".join(_text(home / name) for name in _SETTINGS))
        files = [home / name for name in _SCRIPTS if (home / name).is_file()]
        for file in files:
            # The package's own code is imported for its version, and its functions are not called.
            is_library = (file.parent / "__init__.py").exists() and file.parent != home
            source = _text(file)
            found.text += "" if is_library else source
            for name, is_required in _names(source, is_library):
                if own := _own_files(name, file, home):
                    files += [each for each in own if each not in files][: _MAX_FILES - len(files)]
                elif (top := name.partition(".")[0]) and top not in sys.stdlib_module_names:
                    found.modules.add(top)
                    found.required |= {top} if is_required else set()
        for name in _RECIPES:
            found.modules.update(_IMPORT.findall(_text(home / name)))
        for file in home.rglob("*.pyx"):
            found.modules.update(["Cython", *map("".join, _CIMPORT.findall(_text(file)))])
        return found


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace") if file.is_file() else ""


def _own_files(name: str, importer: Path, home: Path) -> list[Path]:
    """Return the package's files that importing a name runs."""
    parts = name.lstrip(".").split(".")
    if not all(part.isidentifier() for part in parts):
        return []
    level = len(name) - len(name.lstrip("."))
    tops = importer.parents[level - 1 : level] if level else (home, home / "src")
    stems = [top.joinpath(*parts[: count + 1]) for top in tops for count in range(len(parts))]
    files = (file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py")))
    return [file for file in files if file.is_relative_to(home) and file.is_file()]


def _names(source: str, is_library: bool) -> Iterator[tuple[str, bool]]:
    """Yield each name that the code may import, and whether it fails without it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):  # it may be valid on an older Python
        yield from ((name, False) for name in _IMPORT.findall(source))
        return
    waiting: list[tuple[ast.AST, bool]] = [(tree, True)]
    for node, is_required in waiting:
        if isinstance(node, ast.Import):
            yield from ((alias.name, is_required) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            stem = "." * node.level + (f"{node.module}." if node.module else "")
            yield from ((stem + alias.name, is_required) for alias in node.names)
        elif isinstance(node, ast.Call) and not is_library:
            yield from ((name, False) for name in _looked_for(node, tree))
        if not (is_library and isinstance(node, ast.FunctionDef)):
            is_required = is_required and not isinstance(node, ast.Try)
            waiting += [(child, is_required) for child in ast.iter_child_nodes(node)]


def _looked_for(call: ast.Call, tree: ast.AST) -> list[str]:
    function = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    if _LOOKUP.fullmatch(function) and call.args:
        # Where the name is computed, it may be any of the script's words.
        texts = _strings(call.args[0] if isinstance(call.args[0], ast.Constant) else tree)
        return [found[1] for t in texts if (found := re.fullmatch(r"(\w[\w.-]*)([<>=~!].*)?", t))]
    texts = [text for argument in call.args for text in _strings(argument)]
    is_command = "-c" in texts or any(" -c " in text for text in texts)
    return _IMPORT.findall("\n".join(texts)) if is_command else []


def _strings(tree: ast.AST) -> list[str]:
    values = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [value for value in values if isinstance(value, str)]
