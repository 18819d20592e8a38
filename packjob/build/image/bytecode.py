"""Precompile a layer's Python sources, so that jobs do not compile them at startup."""

import functools
import marshal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from packjob import parallel
from packjob.build.archives.entries import PREFIX, Entry, File
from packjob.errors import PackjobError, check_disk_full

# A batch ends by size, never by the number of workers: its bounds can affect the bytecode.
BATCH_BYTES = 2 << 20
# Compiling takes about a hundred times a source's size in memory.
MAX_SOURCE_BYTES = 2 << 20
_PLAIN_MARSHAL = 2  # the format that every Python reads

_SCRIPT = Path(__file__).with_name("compiler.py")


class Compiler:
    """Runs the locked Python outside any sandbox, so that building needs no user namespaces."""

    def __init__(self, python: Callable[[], Path], scratch: Path) -> None:
        """`python` is called on first use, so that unpacking it overlaps with other work."""
        self._python = functools.cache(python)
        self._unpacking = threading.Lock()
        self._scratch = scratch
        self._slots = threading.Semaphore(parallel.workers())

    def extend(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Yield the entries, followed by their bytecode."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            batches: list[Path] = []
            sources: list[tuple[str, bytes]] = []
            held = 0
            for entry in entries:
                if isinstance(entry, File) and _is_imported(entry):
                    sources.append((entry.path, source := b"".join(entry.content)))
                    entry, held = replace(entry, content=[source]), held + entry.size
                yield entry
                if held >= BATCH_BYTES:
                    batches.append(_save(Path(folder, str(len(batches))), sources))
                    sources, held = [], 0
            if sources:
                batches.append(_save(Path(folder, str(len(batches))), sources))
            for compiled in parallel.each(self._compile, batches, parallel.workers()):
                yield from _load(compiled)

    def compile(self, sources: list[tuple[str, bytes]]) -> list[File]:
        """Return the bytecode of a few sources, each given with its path."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            return list(_load(self._compile(_save(Path(folder, "batch"), sources))))

    def _compile(self, batch: Path) -> Path:
        compiled = batch.with_suffix(".compiled")
        with self._unpacking:
            command = [str(self._python()), "-S", "-s", "-B", "-c", _SCRIPT.read_text()]
        env = {"PYTHONHASHSEED": "0", "LC_ALL": "C", "PYTHONUTF8": "1"}
        with self._slots, batch.open("rb") as stdin, compiled.open("wb") as stdout:
            done = subprocess.run(
                command, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, env=env, cwd="/"
            )
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()[-400:]
            check_disk_full(cause)
            raise PackjobError(
                f"the locked Python failed to compile bytecode (exit {done.returncode}): {cause}. "
                "Check that this machine has memory to spare and glibc 2.28 or later."
            )
        return compiled


def _is_imported(file: File) -> bool:
    """Return whether to compile a file. Test suites are half of all sources, and jobs skip them."""
    return (
        file.path.endswith(".py")
        and file.path.startswith(f"{PREFIX}/lib/")
        and "/tests/" not in file.path
        and file.size <= MAX_SOURCE_BYTES
    )


def _load(compiled: Path) -> Iterator[File]:
    with compiled.open("rb") as file:
        while file.peek(1):
            yield File.from_bytes(*marshal.load(file))


def _save(path: Path, sources: list[tuple[str, bytes]]) -> Path:
    path.write_bytes(marshal.dumps(sources, _PLAIN_MARSHAL))
    return path
