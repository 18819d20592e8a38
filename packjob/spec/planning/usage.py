"""Find variables that are set but never used, which usually means a typo."""

import difflib
from collections.abc import Sequence

from packjob.errors import InputError, suggestion
from packjob.spec.parsing.document import texts
from packjob.spec.project import Project
from packjob.spec.templating import templates
from packjob.spec.templating.variables import NODE_VARIABLES


def unused(project: Project, cli_words: Sequence[str] = ()) -> list[str]:
    """Return the unused swept variables, and refuse those that look like a misspelled name.

    `cli_words` is text from the command line, which may use variables too.
    """
    namespace, sweep = project.namespace, project.sweep
    if not (namespace.given or namespace.swept):
        return []
    written = [text for keys, text in texts(project.document.data) if keys[:1] != ("metrics",)]
    used = templates.names_in([*written, *cli_words])
    others = {*namespace.declared, *namespace.swept}
    if unknown := namespace.given.keys() - used - others:
        name = min(unknown)
        remedy = suggestion(name, others) if others else f"Write {{{{{name}}}}} where it belongs."
        raise InputError(f'--var: nothing declares or uses "{name}". {remedy}')

    not_used = [name for name in sweep.names if name not in used]
    likely = sorted(used - {*namespace.built_in, *NODE_VARIABLES} | namespace.declared.keys())
    for name in not_used:
        if name not in namespace.declared and (
            near := difflib.get_close_matches(name.lower(), likely)
        ):
            row = next((row for row in sweep.rows if name in row.lists), None)
            place = project.document.place(*row.keys, name) if row else "--sweep"
            raise InputError(
                f'{place}: nothing uses "{name}". Did you mean "{near[0]}"? '
                "If not, declare it under `vars:`."
            )
    return [name for name in not_used if not _is_label(name, project)]


def _is_label(name: str, project: Project) -> bool:
    """Return whether the variable only names rows that differ in the keys they override."""
    rows = [row for row in project.sweep.rows if name in row.lists]
    return any(row.overrides for row in rows) and all(len(row.lists[name]) == 1 for row in rows)
