"""bsub's options, read as LSF reads them. What the stand-in does not know, it refuses."""

import argparse
import re
import shlex
from dataclasses import dataclass

_MIB = {"K": 1 / 1024, "M": 1, "G": 1024, "T": 1024**2}
_GPU_KEYS = {"num", "mode", "j_exclusive", "gmodel", "gmem"}


class RefusedError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message):
        raise RefusedError(message)


@dataclass(frozen=True)
class Request:
    options: argparse.Namespace
    hosts: int
    slots: int  # on each host, as are the next two
    memory_mib: float
    gpus: int
    gpu: dict
    minutes: int | None
    indexes: range
    at_once: int | None


def parse(script, words):
    """The command line wins over the script, where a directive counts on any line."""
    parser = _Parser(allow_abbrev=False, add_help=False)
    for flag in ("-J", "-P", "-G", "-m", "-M", "-W", "-w", "-oo", "-a", "-app", "-env"):
        parser.add_argument(flag)
    for flag in ("-x", "-r", "-rn", "-H", "-ti"):
        parser.add_argument(flag, action="store_true")
    for flag, default in {"-q": "normal", "-n": 1, "-Q": "", "-gpu": "num=0"}.items():
        parser.add_argument(flag, default=default, type=type(default))
    parser.add_argument("-R", action="append", default=[])
    lines = re.findall(r"^#BSUB (.*)", script, re.M)
    options = parser.parse_args([word for line in lines for word in _split(line)] + words)

    needs = " ".join(options.R)
    if needs.count("span[") > 1:
        raise RefusedError("Multiple span sections are not supported")
    slots = int(found[1]) if (found := re.search(r"span\[ptile=(\d+)]", needs)) else options.n
    size, scope = re.search(r"rusage\[mem=(\w+)(/host)?", needs).groups()
    memory_mib = mebibytes(size) * (1 if scope else slots)  # this site reserves by the task
    gpu = dict(part.split("=") for part in options.gpu.split(":"))
    if gpu.keys() - _GPU_KEYS:
        raise RefusedError("Bad GPU requirement syntax")
    count, _, scope = gpu.get("num", "1").partition("/")
    hours, _, minutes = (options.W or "0").rpartition(":")
    return Request(
        options,
        -(-options.n // slots),
        slots,
        memory_mib,
        int(count) * (1 if scope == "host" else slots),
        gpu,
        60 * int(hours or 0) + int(minutes) or None,
        *_array(options.J),
    )


def mebibytes(size):
    number, unit = re.fullmatch(r"(\d+)(?:([KMGT])B?)?", size).groups("M")
    return int(number) * _MIB[unit]


def _split(line):
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.escape = True, ""
    return list(lexer)


def _array(name):
    if "[" not in name:
        return range(1), None
    found = re.fullmatch(r"[\w.-]+\[([1-9]\d*)-(\d+)](?:%(\d+))?", name, re.ASCII)
    if not found or len(name) > 255:
        raise RefusedError("Bad job name")
    return range(int(found[1]), int(found[2]) + 1), found[3] and int(found[3])
