"""Describe the keys of packjob.yaml and of a site file, from their JSON Schemas."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docs.generate.markdown import prose, table

Schema = dict[str, Any]

SCHEMAS = Path(__file__).parents[2] / "schemas"
LAST = ("sites", "steps")  # they repeat the other tables
PROJECT = """\
# packjob.yaml

The file and all of its keys are optional, and `packjob init` writes a commented one. A flag
overrides the file, and the file overrides [the site](site-file.md). Values reach the job as you
typed them, so `3.10`, `1e-3` and `no` stay text. Every key but `metrics` and `version`
may use [variables](command-lines.md#variables).

To have your editor complete and check the keys, run `packjob schema > packjob.schema.json`, and
again after each upgrade. Then make this the first line of packjob.yaml:

```yaml
# yaml-language-server: $schema=packjob.schema.json
```"""
SITE = """\
# Site file

The site NAME is the file `sites/NAME.yaml` in packjob's [config folder](settings.md#settings).
`packjob site add` writes it, and you may edit it. [Sites](sites.md) explains the keys that need
more than a line."""


def project_page() -> Iterator[str]:
    return _page(PROJECT, "packjob")


def site_page() -> Iterator[str]:
    return _page(SITE, "site")


def _page(introduction: str, name: str) -> Iterator[str]:
    top = json.loads((SCHEMAS / f"{name}.schema.json").read_text())
    yield from (introduction, "## Top-level keys", table("Key", _rows(top)))
    yield from _tables(top, "", set(_rows(top)))


def _tables(schema: Schema, prefix: str, described: set[tuple[str, str]]) -> Iterator[str]:
    """Describe the tables within one. `described` has the keys that an earlier table has shown."""
    for key, value in sorted(schema["properties"].items(), key=lambda it: it[0] in LAST):
        if "properties" not in value and isinstance(value.get("additionalProperties"), dict):
            key, value = f"{key}.NAME", value["additionalProperties"] | _description(value)
        if own := [row for row in _rows(value) if row not in described]:
            yield from (f"## {prefix}{key}", prose(value["description"]), table("Key", own))
            if others := [f"`{row[0]}`" for row in _rows(value) if row in described]:
                yield f"It also takes these keys, which are described above: {', '.join(others)}."
            described.update(own)
            yield from _tables(value, f"{prefix}{key}.", described)


def _description(schema: Schema) -> Schema:
    return {"description": schema["description"]}


def _rows(schema: Schema) -> list[tuple[str, str]]:
    return [(key, value["description"]) for key, value in schema.get("properties", {}).items()]
