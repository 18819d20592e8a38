"""Write an imported packjob.yaml, with comments."""

import re
import sys
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from packjob.importers.job import Line

WIDTH = 100
MAX_QUOTED = 200

_COMMENTS = {
    "name": "",
    "command": "What each job runs, in a copy of this folder.",
    "shell": "",
    "environment": "The packages of a dependency file in this folder go on top of this image.",
    "resources": "`cpus` is per task. `memory` (4G if left out) and `gpus` are per node.",
    "env": "The job inherits no other variables.",
    "secrets": "Export these before you submit. Their values were not copied.",
    "inputs": "Sent once, whatever the ignore files say.",
    "mounts": "Folders that are already on the cluster.",
    "outputs": "The files to fetch.",
    "checkpoint": "Kept from one attempt to the next.",
    "retries": "",
    "account": "",
    "priority": "",
    "vars": "",
    "sweep": "A unit for each job. `packjob plan` lists them.",
    "at_once": "",
    "htcondor": "For HTCondor only.",
    "slurm": "For Slurm only.",
    "lsf": "For LSF only.",
}
_PLAIN_WORD = re.compile(r"(?:[\w./:,=@%+-]|\{\{\w+\}\})+")


class _Dumper(yaml.SafeDumper):
    """Quotes only the values that packjob would read as unset, since it reads the rest as text."""

    yaml_implicit_resolvers = {None: [("tag:yaml.org,2002:null", re.compile(r"(|~|null|<<)$"))]}  # noqa: RUF012


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    # Unprintable characters survive only in double quotes.
    style = None if text.isprintable() else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def render(table: Mapping[str, Any], file: str, notes: list[str]) -> str:
    parts = [f"# Imported from {_one_line(file)}. Flags override this file.\n"]
    for key in filter(table.__contains__, _COMMENTS):
        if _COMMENTS[key]:
            parts.append(f"\n# {_COMMENTS[key]}\n")
        elif key == "retries":  # the comment above is not about it
            parts.append("\n")
        parts.append(_entry(key, table[key]))
    if notes:
        parts += ["\n# Left out or changed by the import:\n", *(f"# {n}\n" for n in notes)]
    return "".join(parts)


def listed(notes: Iterable[tuple[Line, str]]) -> list[str]:
    """Format the notes: each message, followed by the lines that it applies to."""
    groups: dict[str, list[Line]] = {}
    for line, message in notes:
        groups.setdefault(message, []).append(line)
    found = []
    for message, lines in groups.items():
        found += textwrap.wrap(_one_line(message), WIDTH - 2)
        for line in lines:
            quoted = _one_line(f"{line.place}: {line.text}")
            found.append(f"    {quoted[:MAX_QUOTED]}{'...' if quoted[MAX_QUOTED:] else ''}")
    return found


def _entry(key: str, value: Any) -> str:
    if key == "sweep" and isinstance(value, list):
        rows = (
            row | {"command": _command(row["command"])} if "command" in row else row
            for row in value
        )
        return "sweep:\n" + "".join(f"  - {_dumped(row, True)}" for row in rows)
    if key == "command" and isinstance(value, str) and _is_block(value):
        return f"command: |-\n{textwrap.indent(value, '  ')}\n"
    if key == "command":
        value = _command(value)
    is_flat = isinstance(value, str) or (key != "sweep" and _holds_no_list(value))
    return _dumped({key: value}, False if is_flat else None)


def _is_block(script: str) -> bool:
    """Return whether to write the script as a block, which PyYAML would not do if it has a tab."""
    is_printable = re.sub(r"[\t\n]", "", script).isprintable()
    return "\n" in script and is_printable and not re.search(r"^\s|[ \t]\n|\s\Z", script)


def _holds_no_list(value: Any) -> bool:
    return isinstance(value, str) or (
        isinstance(value, dict) and all(map(_holds_no_list, value.values()))
    )


def _command(words: str | list[str]) -> str | list[str]:
    """Join the words into one line if none of them needs quotes."""
    is_plain = isinstance(words, list) and all(map(_PLAIN_WORD.fullmatch, words))
    return " ".join(words) if is_plain else words


def _dumped(value: object, flow: bool | None) -> str:
    return yaml.dump(
        value,
        Dumper=_Dumper,
        default_flow_style=flow,
        sort_keys=False,
        allow_unicode=True,
        width=WIDTH if flow is None else sys.maxsize,
    )


def _one_line(text: str) -> str:
    return "".join(each for each in " ".join(text.split()) if each.isprintable())
