"""Feed packjob's parsers damaged input. Each must give a result or its own error, and quickly.

The same seed gives each target the same inputs, and more time only gives it more of them.
With --seconds 0, only check that each target reads one undamaged input.
"""

import argparse
import contextlib
import io
import os
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from itertools import islice
from pathlib import Path
from random import Random

from packjob.errors import PackjobError
from tests.fuzz import mutations, seeds, targets

CPU_LIMIT_S = 5  # of this process's own time, so a busy machine makes no difference
MAX_MEMORY = 2 << 30
SHRINKING_TRIES = 150

_REACHING_OUT = {"socket.connect", "socket.getaddrinfo", "subprocess.Popen", "os.system", "os.kill"}


class Hang(BaseException):
    pass


def outcome(target, data):
    """Return "read", "refused", or else the fault's kind and place."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")),
        contextlib.redirect_stderr(io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace")),
    ):
        os.environ.update(PACKJOB_CACHE=f"{folder}/.cache", PACKJOB_CONFIG=f"{folder}/.config")
        try:
            signal.setitimer(signal.ITIMER_PROF, CPU_LIMIT_S)
            target.read(data)
        except (Exception, Hang) as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            # The program also has plain words for what the system refuses, such as a long name.
            if isinstance(error, PackjobError) or (isinstance(error, OSError) and error.errno):
                return "refused"
            frames = traceback.extract_tb(error.__traceback__)
            last = [frames[0], *(f for f in frames if "/packjob/" in f.filename)][-1]
            place = last.filename.rpartition("/packjob/")[2]
            return f"{type(error).__name__} at {place}:{last.lineno}"
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    return "read"


def fuzz(name, target, options):
    """Return how often each outcome came, and save an input for each fault."""
    random, tally = Random(f"{options.seed} {name}"), Counter()
    readable = (each for each in target.seeds if outcome(target, each) == "read")
    sound = list(readable if options.seconds else islice(readable, 1))
    if not sound:
        print("  none of its seeds is read, so it would test nothing", flush=True)
        return Counter(["no sound seed"])
    left = options.seconds
    while left > 0:
        data = mutations.mutated(random.choice(sound), target.seeds, random)
        start = time.process_time()
        tally[found := outcome(target, data)] += 1
        left -= min(time.process_time() - start, 1)
        if found not in ("read", "refused") and tally[found] == 1:
            if not found.startswith(("Hang", "MemoryError")):
                data = _shrunk(target, data, found)
            (path := options.out / f"{name}-{options.seed}-{tally.total()}").write_bytes(data)
            print(f"  {found}: {path}", flush=True)
    return tally


def _shrunk(target, data, fault):
    return mutations.shrunk(data, lambda less: outcome(target, less) == fault, SHRINKING_TRIES)


def _confine():
    """A damaged input may name any host or program, and may ask for all time and memory."""

    def stay_here(event, _):
        if event in _REACHING_OUT:
            raise PackjobError(f"no {event} while fuzzing")

    def give_up(*_):
        raise Hang

    sys.addaudithook(stay_here)
    signal.signal(signal.SIGPROF, give_up)
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    os.environ["PACKJOB_SITE"] = ""


def main():
    parser = argparse.ArgumentParser("scripts/fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="all, if none is named")
    parser.add_argument("--seconds", type=float, default=10, help="of CPU time for each target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--samples", type=Path, help="a folder with more files to start from")
    parser.add_argument("--out", type=Path, default=Path("fuzzed"), help="where faults are saved")
    parser.add_argument("--replay", type=Path, help="a saved input, to see its target's traceback")
    options = parser.parse_args()
    seeds.FOLDERS += filter(None, [options.samples])
    every, faults = targets.every(), 0
    if unknown := set(options.targets) - every.keys():
        parser.error(f"no target {unknown.pop()}. Choose from: {', '.join(every)}")
    _confine()
    if options.replay:
        target, data = every[options.replay.name.rsplit("-", 2)[0]], options.replay.read_bytes()
        print(outcome(targets.Target([], lambda data: _traced(target, data)), data))
        return
    options.out.mkdir(exist_ok=True)
    for name in options.targets or every:
        tally = fuzz(name, every[name], options)
        faults += (own := tally.total() - tally["read"] - tally["refused"])
        print(f"{name}: {tally['read']} read, {tally['refused']} refused, {own} faults", flush=True)
    sys.exit(faults > 0)


def _traced(target, data):
    try:
        target.read(data)
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
        raise


if __name__ == "__main__":
    main()
