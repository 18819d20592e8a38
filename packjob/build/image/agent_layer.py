"""Build the layer with the agent's own Python, for an image whose Python is too old for it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from packjob import progress, records
from packjob.agent.protocol import AGENT_PREFIX
from packjob.build.archives.contents import Contents
from packjob.build.archives.entries import PREFIX, Entry, Folder, as_tree
from packjob.build.image import builder
from packjob.build.image.bytecode import Compiler
from packjob.build.lock import tools
from packjob.build.lock.sources import Sources
from packjob.store.oci import Layer

_USED = re.compile(r"bin/python[\d.]*|lib/lib(?!python)[^/]+\.so[\d.]*|lib/python3\.\d\d/.+")
_UNUSED = re.compile(
    r"lib/python[\d.]+/(config-[^/]+|ensurepip|idlelib|lib2to3|pydoc_data|site-packages|test"
    r"|tkinter|turtledemo|unittest|lib-dynload/_(test|tkinter|curses|sqlite)[^/]*)(/.*)?"
    r"|lib/lib(atomic|itm|quadmath)\..*"
)


def layers(sources: Sources) -> list[Layer]:
    """Return the layer, or none if the job's Python can run the agent."""
    locked, cache = sources.locked, sources.cache
    if (agent := locked.agent_environment) is None:
        return []
    title = f"Python {agent.python.version} for the agent"
    key = records.fingerprint([locked.layer_format, locked.compressor, locked.agent])
    if layer := builder.cached_layer(cache, key, title):
        return [layer]
    sources.fetch(agent.packages)
    # Python finds its library from its own path, so no file has to be rewritten for the prefix.
    contents = Contents(cache, agent.packages)
    compiler = Compiler(lambda: tools.python(agent, cache, sources.fetch), cache.scratch())
    with progress.step("Adding the agent's Python") as meter, contents.explain_errors():
        layer = builder.write(cache, title, compiler.extend(as_tree(_moved(contents))), meter)
    return [builder.cache_layer(cache, key, layer)]


def _moved(entries: Iterable[Entry]) -> Iterator[Entry]:
    for entry in entries:
        path = entry.path.removeprefix(f"{PREFIX}/")
        if _USED.fullmatch(path) and not (_UNUSED.fullmatch(path) or isinstance(entry, Folder)):
            yield replace(entry, path=f"{AGENT_PREFIX.lstrip('/')}/{path}")
