"""Describe the names that `import packjob` offers, from their signatures and docstrings."""

import inspect
from collections.abc import Iterator
from typing import Any

import packjob
from packjob.client.keywords import CommandKeywords, Keywords

INTRODUCTION = """\
# Python API

These are the stable names of `import packjob`. Its modules are internal.
[Submit from Python](../guides/python.md) shows how to use them."""
KEYWORDS = """\
## Keywords

A keyword is [a key of packjob.yaml](packjob-yaml.md), a resource, or a flag of `packjob submit`.
`project` is the project's folder. A table such as `env` is merged with the file's, and any other
keyword replaces the file's key. `vars` acts as `--var` does.

`Executor` and `submit` take {shared}.

Only `submit` takes {others}."""


def page() -> Iterator[str]:
    yield INTRODUCTION
    for name in ("submit", "open_run", *sorted({*packjob.__all__} - {"submit", "open_run"})):
        yield f"## {name}"
        yield from _described(f"packjob.{name}", value := getattr(packjob, name))
        for key, member in vars(value).items() if inspect.isclass(value) else ():
            if not key.startswith("_") and (callable(member) or isinstance(member, property)):
                yield from (f"### {name}.{key}", *_described(key, member))
    shared = [f"`{key}`" for key in Keywords.__annotations__]
    others = [text for key in CommandKeywords.__annotations__ if (text := f"`{key}`") not in shared]
    yield KEYWORDS.format(shared=", ".join(shared), others=", ".join(others))


def _described(name: str, value: Any) -> Iterator[str]:
    if inspect.isfunction(value) or value is packjob.Executor:
        parameters = inspect.signature(value).parameters.values()
        plain = [it.replace(annotation=it.empty) for it in parameters if it.name != "self"]
        yield f"```python\n{name}{inspect.Signature(plain)}\n```"
    assert value.__doc__, f"{name} needs a docstring"
    yield inspect.cleandoc(value.__doc__)
