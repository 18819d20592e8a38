"""Find the programs and libraries that a project's own code uses, by searching its text."""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from packjob.build.lock.debian import needs
from packjob.errors import InputError
from packjob.store.selection.walk import Selection

# Enough for any project's code, and quick in a folder that has its data too.
MAX_PATHS = 20_000
MAX_SOURCE_BYTES = 1 << 20

_SHELL = (".sh", ".bash")
_COMMENT = re.compile(r"^[ \t]*#.*", re.M)
_IN_SHELL = r"(?:^|[;&|(`]|\b(?:then|do|if|exec|time) )[ \t]*({})[ \t]"
# As the first word of a command line, or of a list of arguments.
_IN_PYTHON = (
    r"""\b(?:system|[Pp]open|run|call|check_call|check_output|getoutput|(?:cmd|command)\w* =)"""
    r"""[\s(\[]*f?["']({})(?:["']\s*[,\]]| )"""
)
_LOADED = re.compile(r"""(?:CDLL|LoadLibrary|dlopen)\(\s*["'](lib[\w.+-]+\.so\.[\d.]+)["']""")


def search(folder: Path) -> tuple[needs.Needs, needs.Needs]:
    """Return the Debian packages and the libraries, each with a file that uses it."""
    known = needs.table()
    programs = "|".join(map(re.escape, known.programs))
    packages, libraries = [], []
    for name, text in _sources(folder):
        is_shell = name.endswith(_SHELL)
        for program in re.findall(
            (_IN_SHELL if is_shell else _IN_PYTHON).format(programs), text, re.M
        ):
            packages += [(package, name) for package in known.programs[program]]
        if not is_shell:
            libraries += [(library, name) for library in _LOADED.findall(text)]
            for pattern in (pattern for pattern in known.python if re.search(pattern, text)):
                packages += [(package, name) for package in known.python[pattern]]
    return packages, [n for n in libraries if not needs.matching(n[0], known.ignored_libraries)]


def _sources(folder: Path) -> Iterator[tuple[str, str]]:
    """Yield the names and texts. What cannot be read is for the snapshot to report."""
    with suppress(InputError, OSError):
        for path in itertools.islice(Selection(folder, set()), MAX_PATHS):
            is_source = path.suffix in (".py", *_SHELL) and path.is_file()
            if is_source and path.stat().st_size <= MAX_SOURCE_BYTES:
                text = path.read_bytes().decode(errors="replace")
                yield str(path.relative_to(folder)), _COMMENT.sub("", text)
