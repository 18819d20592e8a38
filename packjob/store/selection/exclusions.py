"""Recognise the files that a snapshot leaves out, whatever the ignore files say."""

import os
from pathlib import Path

from packjob import folders
from packjob.store.selection import token_files

NOT_CODE = {".git", ".hg", "__pycache__", ".ipynb_checkpoints", folders.RUNS, folders.LIBRARIES}
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
# Apptainer writes one space here and accepts any number, so a second one marks a SIF as packjob's.
SIF_START = b"#!/usr/bin/env  run-singularity\n"
PAGE_START = b"<!doctype html><!-- Written by packjob results -->"
PLOT_MARK = "Drawn by packjob results"  # in a plot's metadata
EXPORT_INDEX = "packjob-export.json"  # the first member of an export

_LEAST_EXPORT_BYTES = 1 << 20  # smaller files are not opened to find out
# How far into a plot its mark may be. A PDF has it near its end.
_PLOT_BYTES = {".png": 4096, ".svg": 4096, ".pdf": 16 << 20}


def is_never_code(path: Path) -> bool:
    """Return whether it is version control data, a cache, an environment or packjob's output."""
    if path.name in NOT_CODE:
        return True
    if path.is_dir():
        return any(os.path.lexists(path / mark) for mark in ENVIRONMENT_MARKS)
    if path.suffix in (".html", ".htm"):
        return is_results_page(path)
    if path.suffix in (".tar", ".sif") and is_image_archive(path):
        return True
    return path.is_file() and path.stat().st_size >= _LEAST_EXPORT_BYTES and is_export(path)


def is_results_page(path: Path) -> bool:
    return os.access(path, os.R_OK) and _head(path, len(PAGE_START)) == PAGE_START


def is_plot(path: Path) -> bool:
    count = _PLOT_BYTES.get(path.suffix.lower(), 0)
    return count > 0 and os.access(path, os.R_OK) and PLOT_MARK.encode() in _head(path, count)


def is_export(path: Path) -> bool:
    return _head(path, 32).startswith(f"{EXPORT_INDEX}\0".encode())


def is_image_archive(path: Path) -> bool:
    return _head(path, 32).startswith((b"oci-layout\0", SIF_START))


def has_secret_name(path: Path) -> bool:
    """Recognise a token file by its name alone, without reading it or following a link."""
    return token_files.has_token_name(path)


def is_secret(path: Path) -> bool:
    """Recognise a token file, or a link to one, by its name or its content."""
    real = Path(os.path.realpath(path)) if path.is_symlink() else path
    if os.path.isdir(real):  # noqa: PTH112 (pathlib's raises if a link's target is forbidden)
        return any(map(token_files.is_secret_folder, (path, real)))
    if has_secret_name(path) or has_secret_name(real):
        return True
    is_readable = os.access(real, os.R_OK)
    return is_readable and token_files.is_token_file(real, _head(real, token_files.MAX_BYTES + 1))


def is_secret_to_older_locks(path: Path) -> bool:
    """Also count .env templates and source files with a private key, as older locks' hashes did."""
    if path.name.startswith(".env.") or is_secret(path):
        return True
    return not path.is_symlink() and token_files.has_private_key(_head(path, token_files.MAX_BYTES))


def _head(path: Path, count: int) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(count)
