"""Find the links that install scripts make with update-alternatives, such as cc and awk."""

import re
from collections.abc import Iterable, Iterator
from string import Template

_INSTALL = re.compile(r"--install\s+(/\S+)\s+(\S+)\s+(/\S+)\s+(-?\d+)(.*)")
_FOLLOWER = re.compile(r"--slave\s+(/\S+)\s+\S+\s+(/[^\s;]+)")
_ASSIGNMENT = re.compile(r"^\s*(\w+)=(\S+)\s*$", re.M)
_LIST = re.compile(r"""^\s*(\w+)=["']([\w .+-]+)["']\s*$""", re.M)
_LOOP = re.compile(r"\bfor\s+(\w+)\s+in\s+([\w .+-]+?)\s*[;\n]\s*do\b(.*?)\bdone\b", re.S)


def links(scripts: Iterable[str]) -> dict[str, str]:
    """Return each link's target, from the candidate with the highest priority."""
    best: dict[str, tuple[int, dict[str, str]]] = {}
    for script in scripts:
        for link, name, target, priority, rest in _INSTALL.findall(_expanded(script)):
            if name not in best or int(priority) > best[name][0]:
                best[name] = int(priority), {link: target, **dict(_FOLLOWER.findall(rest))}
    return {link: target for _, group in best.values() for link, target in group.items()}


def with_lists(script: str) -> str:
    """Expand the variables that hold several words, over which a script such as Java's loops."""
    return Template(script).safe_substitute(dict(_LIST.findall(script)))


def _expanded(script: str) -> str:
    """Remove quotes and line continuations, and expand simple variables and loops."""
    text = re.sub(r"^\s*#.*|\\\n|[\"']", "", script, flags=re.M)
    text = Template(text).safe_substitute(dict(_ASSIGNMENT.findall(text)))
    return _LOOP.sub(lambda loop: "\n".join(_unrolled(*loop.groups())), text)


def _unrolled(variable: str, values: str, body: str) -> Iterator[str]:
    return (Template(body).safe_substitute({variable: value}) for value in values.split())
