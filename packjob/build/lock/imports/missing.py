"""Choose the requirements for the imports that an environment does not provide."""

from collections.abc import Collection, Iterator

from packjob.build.lock.files.requirements import Line, normalised
from packjob.build.lock.imports import providers
from packjob.build.lock.imports.evidence import Evidence
from packjob.build.lock.imports.graph import Graph
from packjob.build.lock.imports.scanner import Import

SETUPTOOLS = "setuptools<81"  # later versions have no pkg_resources

_FRAMEWORKS = {"torch", "tensorflow", "jax", "mxnet"}


def lines(
    graph: Graph, evidence: Evidence, present: Collection[str], modules: Collection[str] = ()
) -> list[Line]:
    """Return a line for each distribution that is imported and not `present`.

    `modules` are known to be there, whatever holds them. A line's `file` is the place of the
    import. An import that may never run adds no second framework.
    """
    found: dict[str | None, Line] = {}
    for use in sorted(graph.uses, key=lambda use: use.imported.is_deferred):
        if use.imported.top in modules:
            continue
        for line in for_module(use.imported.module, use.imported.names, evidence, present):
            has_framework = _FRAMEWORKS & {*present, *found}
            if not (use.imported.is_deferred and line.name in _FRAMEWORKS and has_framework):
                found.setdefault(line.name, Line(use.place, line.text))
    return list(found.values())


def imported(graph: Graph) -> set[str]:
    """Return the names of all distributions that may provide one of the job's imports."""
    return {name for use in graph.uses for name in providing(use.imported)}


def providing(each: Import) -> set[str]:
    return {normalised(each.top)}.union(*providers.of(each.module, each.names))


def for_module(
    module: str, names: tuple[str, ...], evidence: Evidence, present: Collection[str]
) -> Iterator[Line]:
    """Yield what the table or the project's own instructions name for a module."""
    known = providers.of(module, names)
    for choices in known:
        if not any(name in present for name in choices):
            usual = SETUPTOOLS if choices[0] == "setuptools" else choices[0]
            yield evidence.naming(choices) or Line("", usual)
    line = None if known else evidence.for_module(module.partition(".")[0])
    if line and line.name not in present:
        yield line
