"""Read presets: files that hold a site's published rules as keys for its site file."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Self

from packjob import progress
from packjob.backends.cluster_info import Setting
from packjob.errors import InputError, suggestion
from packjob.spec.backend_config import configs
from packjob.spec.parsing import document
from packjob.spec.parsing.document import Blank, Document, Keys
from packjob.spec.parsing.schema import Line, Many, Section
from packjob.spec.planning import time_limits
from packjob.spec.resources import Resources
from packjob.spec.site import Site, SiteFile
from packjob.transport.base import Transport

_BUILT_IN = Path(__file__).with_name("presets")
_LIST = 'cd "${PACKJOB_PRESETS:-/etc/packjob/presets}" && pwd && ls'
# With these, a file from the cluster could run a program on the user's own machine.
_REFUSED = (("ssh",), ("ssh_options",))
# These stand for the login node's values, except in the keys that a shell expands later.
_EXAMPLES = {
    "USER": "alex", "INITIAL": "a", "HOST": "login",
    "HOME": "/home", "SCRATCH": "/scratch", "WORK": "/work",
}  # fmt: skip
_VARIABLE = re.compile(rf"\$({'|'.join(_EXAMPLES)})\b")
_FOR_A_SHELL = ("setup.login", "setup.node", "node_cache")


class PresetFile(Section):
    title: Line
    sources: Many[Line] = []
    hosts: Many[Line] = []
    notes: Many[str] = []
    site: dict[str, Any]
    suggested: dict[str, Any] = {}


@dataclass(frozen=True)
class Preset:
    name: str
    file: PresetFile
    keys: SiteFile

    @classmethod
    def of(cls, name: str, source: Document) -> Self:
        file = PresetFile.of(source)
        own = [(name, key) for name, config in configs().items() for key in config.private_keys]
        for keys in (keys for keys in (*_REFUSED, *own) if source.at("site", *keys)):
            raise InputError(f"{source.place('site', *keys)}: a preset may not set it. Remove it.")

        _checked(source, "suggested", file.suggested)
        return cls(name, file, _checked(source, "site", file.site))

    def describes(self, scheduler: str, names: list[str]) -> bool:
        """Return whether it is for the cluster with these host names. Without `hosts`, it is."""
        hosts = self.file.hosts or ["*"]
        is_named = any(fnmatch(name.lower(), host) for name in names for host in hosts)
        return is_named and self.keys.scheduler in (None, scheduler)

    @property
    def comments(self) -> list[str]:
        return [f"The preset for {self.file.title}:", *self.file.sources, *self.file.notes]

    def settings(self, variables: Mapping[str, str]) -> Iterator[Setting]:
        """Yield its keys. One that is blank has the value None, and is to stay unset."""

        def filled(_: Keys, text: str) -> str:
            return _VARIABLE.sub(lambda found: variables.get(found[1], found[0]), text)

        for table, is_suggestion in ((self.file.site, False), (self.file.suggested, True)):
            for key, value in _flattened(table):
                if isinstance(value, Blank) or key in _FOR_A_SHELL:
                    yield Setting(
                        key, None if isinstance(value, Blank) else value, "", is_suggestion
                    )
                elif _VARIABLE.search(str(value := document.rewritten(value, filled))):
                    if not is_suggestion:
                        progress.say(
                            f"Warning: the preset's {key} is {value}, and that variable's value is "
                            "not known. So it is only a comment in the file: complete it there."
                        )
                    yield Setting(key, value, "Fill in the variables, and use this.", True)
                else:
                    yield Setting(key, value, "", is_suggestion)


class Presets:
    """Holds packjob's own presets, and those that admins have put on some machines."""

    def __init__(self, *machines: Transport) -> None:
        self._files = {path.stem: (path.name, path.read_bytes()) for path in _BUILT_IN.iterdir()}
        for machine in machines:
            folder, *names = machine.run(".", ["sh", "-c", _LIST]).stdout.splitlines() or [""]
            wanted = [name for name in names if name.endswith(".yaml")]
            for name, text in machine.read_all(folder, wanted).items():
                self._files.pop(stem := name.removesuffix(".yaml"), None)
                self._files = {stem: (f"{folder}/{name}", text), **self._files}

    def load(self, name: str) -> Preset:
        """Load a preset by its name, or from a file."""
        if re.search(r"/|\.ya?ml$", name):
            return Preset.of(name, document.read(Path(name).expanduser(), name))
        if name.lower() not in self._files:
            raise InputError(f'--preset: there is no "{name}". {suggestion(name, self._files)}')
        place, text = self._files[name.lower()]
        return Preset.of(name.lower(), document.parse(text, place))

    def recognise(self, scheduler: str, names: list[str]) -> Preset | None:
        """Return the preset for a cluster. An admin's comes before packjob's own."""
        for name, (place, text) in self._files.items():
            try:
                preset = Preset.of(name, document.parse(text, place))
            except InputError as error:  # it must not keep users from adding the site
                progress.say(f"Warning: {error}")
                continue
            if preset.describes(scheduler, names):
                return preset
        return None


def _checked(source: Document, name: str, table: dict[str, Any]) -> SiteFile:
    """Check a table's keys as a site file's, with an example in place of each variable."""

    def filled(keys: Keys, text: str) -> str:
        is_kept = ".".join(map(str, keys)).startswith(_FOR_A_SHELL)
        return text if is_kept else _VARIABLE.sub(lambda found: _EXAMPLES[found[1]], text)

    def place(keys: Keys) -> str:
        return source.place(name, *keys)

    keys = SiteFile.of(replace(source, data=document.rewritten(table, filled)), place)
    if "$" in keys.store:
        known = ", ".join(f"${variable}" for variable in _EXAMPLES)
        raise InputError(f"{place(('store',))}: it has an unknown variable. Choose from {known}.")
    time_limits.applied(Resources(), Site(None, keys, source), can_resume=False)
    return keys


def _flattened(table: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", each) for inner, each in value.items())
        else:
            yield key, value
