"""Follow a job's scripts through the project's own modules, and collect what else they import."""

import re
import sys
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packjob import text
from packjob.build.lock.imports import entry_points, own_modules, providers, scanner
from packjob.build.lock.imports.own_modules import OwnModules
from packjob.build.lock.imports.scanner import Import, Module
from packjob.spec.program import Program

MAX_FILES = 2000

# With the modules that some version from 3.6 on has, whichever Python runs packjob.
_STANDARD = sys.stdlib_module_names | {
    *("__main__", "aifc", "asynchat", "asyncore", "audioop", "cgi", "chunk", "crypt", "distutils"),
    *("imghdr", "imp", "lib2to3", "parser", "pipes", "sndhdr", "telnetlib", "uu", "test"),
}
_LOADS_BY_NAME = re.compile(r"import_module\(|__import__\(")
_CHANGES_THE_PATH = re.compile(r"sys\.(path|modules|meta_path)\b|addsitedir")


@dataclass(frozen=True)
class Use:
    """An import of something that the project does not hold."""

    imported: Import
    file: str  # relative to the project

    @property
    def place(self) -> str:
        return f"{self.file}:{self.imported.line}"


@dataclass
class Graph:
    own: OwnModules
    scripts: list[Path] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    modules: dict[Path, Module] = field(default_factory=dict)
    # The folders from which modules are imported, other than those that Python searches by itself.
    other_roots: set[Path] = field(default_factory=set)

    @property
    def changes_the_path(self) -> bool:
        return any(_CHANGES_THE_PATH.search(module.source) for module in self.modules.values())

    def least_minor(self) -> int:
        return max((module.least_minor() for module in self.modules.values()), default=0)


def is_standard(top: str) -> bool:
    return top in _STANDARD


def of(project: Path, programs: Sequence[Program] | None, ignored: Sequence[str] = ()) -> Graph:
    """Read the programs' files. With None, likely scripts are read, and their imports deferred."""
    graph = Graph(OwnModules(project))
    for program in programs or ():
        for script in entry_points.of(program, graph.own):
            start = project / program.folder if program.is_module else script.parent
            _follow(graph, script, start, False)
    for script in entry_points.guessed(project) if programs is None else ():
        _follow(graph, script, script.parent, True)
    graph.uses = [use for use in graph.uses if use.imported.top not in ignored]
    return graph


def _follow(graph: Graph, script: Path, first_root: Path, is_deferred: bool) -> None:
    """Add a script's files. Those that are certain to run are read first."""
    graph.scripts.append(script)
    waiting, seen = deque([(script, is_deferred)]), set[Path]()
    while waiting and len(seen) < MAX_FILES:
        path, is_deferred = waiting.popleft()
        if path in seen or path.stat().st_size > text.MAX_BYTES:
            continue
        seen.add(path)
        module = graph.modules[path] = scanner.scan(text.read(path), path == script)
        for each in module.imports:
            each = replace(each, is_deferred=each.is_deferred or is_deferred)
            files = _own_files(graph, each, path, first_root)
            if files is None and not is_standard(each.top):
                graph.uses.append(Use(each, str(path.relative_to(graph.own.project))))
            add = waiting.extend if each.is_deferred else waiting.extendleft
            add((file, each.is_deferred) for file in files or ())
        if path.name == "__init__.py" and _LOADS_BY_NAME.search(module.source):
            waiting += [(file, True) for file in sorted(path.parent.glob("*.py")) if file.is_file()]


def _own_files(graph: Graph, each: Import, importer: Path, first_root: Path) -> list[Path] | None:
    """Return the project's files that an import runs, or None if the module is not its own."""
    project, top = graph.own.project, each.top
    if not top:
        name = each.module.lstrip(".")
        root = importer.parents[min(len(each.module) - len(name), len(importer.parents)) - 1]
        return own_modules.files(root, name, each.names) if root.is_relative_to(project) else []
    if own_modules.is_regular(first_root, top):
        return own_modules.files(first_root, each.module, each.names)
    if is_standard(top):
        return None
    if providers.of(each.module, each.names):
        # A folder named datasets or wandb is the project's only if it has what is imported.
        usual = (first_root, project, project / "src")
        found = next((root for root in usual if _holds(root, each)), None)
    else:
        found = first_root if own_modules.has(first_root, top) else graph.own.root_of(top)
    if found is None:
        return None
    graph.other_roots |= {found} - {first_root}
    return own_modules.files(found, each.module, each.names)


def _holds(root: Path, each: Import) -> bool:
    return bool(own_modules.files(root, each.module, each.names))
