"""Variables that are set and never used, which is mostly a slip of the finger."""

import difflib
from collections.abc import Sequence

from packjob.errors import InputError, suggestion
from packjob.spec.parsing.document import texts
from packjob.spec.project import Project
from packjob.spec.templating import templates
from packjob.spec.templating.variables import LATE


def unused(project: Project, typed: Sequence[str] = ()) -> list[str]:
    """The swept ones that look like no other name. `typed` is text from the command line."""
    known, sweep = project.vocabulary, project.sweep
    if not (known.given or known.swept):
        return []
    written = [text for keys, text in texts(project.document.data) if keys[:1] != ("metrics",)]
    used = {
        name
        for text in {*written, *typed}
        if "{{" in text
        for name in templates.parse(text, "").names
    }
    others = {*known.declared, *known.swept}
    if strays := known.given.keys() - used - others:
        name = min(strays)
        remedy = suggestion(name, others) if others else f"Write {{{{{name}}}}} where it belongs."
        raise InputError(f'--var: nothing declares or uses "{name}". {remedy}')

    idle = [name for name in sweep.names if name not in used]
    likely = sorted(used - {*known.built_in, *LATE} | known.declared.keys())
    for name in idle:
        if name not in known.declared and (near := difflib.get_close_matches(name.lower(), likely)):
            row = next((row for row in sweep.rows if name in row.lists), None)
            place = project.document.place(*row.keys, name) if row else "--sweep"
            raise InputError(
                f'{place}: nothing uses "{name}". Did you mean "{near[0]}"? '
                "If not, declare it under `vars:`."
            )
    return [name for name in idle if not _is_label(name, project)]


def _is_label(name: str, project: Project) -> bool:
    """Whether it only gives a name to rows that differ in their own keys."""
    rows = [row for row in project.sweep.rows if name in row.lists]
    return any(row.overrides for row in rows) and all(len(row.lists[name]) == 1 for row in rows)
