"""Put the outputs of reused units where the new run's jobs can take them.

They get hard links of their own, so the earlier run may then be removed from the site.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from packjob import folders
from packjob.agent.metrics import scores
from packjob.agent.protocol import OUTPUTS, SCORES
from packjob.backends import dependencies
from packjob.errors import InputError, PackjobError
from packjob.runs.fetch import fetcher
from packjob.runs.layout import RunLayout
from packjob.runs.results import rows, unit_files
from packjob.runs.results.problems import Problems
from packjob.runs.run import Run
from packjob.spec.step_graph import Link
from packjob.spec.steps.step import Best
from packjob.store import input_archives
from packjob.store.cache import Cache
from packjob.submission.job import Built
from packjob.transport import process
from packjob.transport.base import BLOBS, Transport
from packjob.transport.local import LocalTransport
from packjob.transport.remote import RemoteTransport

Wanted = dict[str, set[str]]  # paths among the outputs, by the name of a reused unit


class ReusedOutputs:
    def __init__(self, project: Path, built: Built) -> None:
        """Work out which outputs are needed. Of the reused candidates, only the best can win."""
        assert built.steps is not None
        self._runs, self._graph = project / folders.RUNS, built.steps.graph
        self._origins = built.origins
        self._wanted: Wanted = defaultdict(set)
        self._scores: dict[str, dict[str, float | None]] = defaultdict(dict)
        running = {job.unit.name for job in built.jobs}
        for step, links in self._graph.links.items():
            takers = [name for name in self._graph.units[step] if name in running]
            for link in (link for link in links if link.paths and takers):
                sources = [link.sources(n)[0] for n in takers] if link.pairs else link.units
                reused = [name for name in sources if name in self._origins]
                for name in self._best(link, link.best, reused) if link.best and reused else reused:
                    self._wanted[name].update(link.paths)

    def send(self, transport: Transport, run: Path, site_folder: str, cache: Cache) -> None:
        """Link what is on the site already. The rest comes by way of this machine."""
        missing: Wanted = {}
        for earlier, names in self._by_run(self._wanted):
            own = {name: self._wanted[name] for name in names}
            theirs, ours = earlier.transport.login, transport.login
            if theirs and ours and theirs.location == ours.location:
                own = self._link(transport, site_folder, f"{earlier.site_folder}", own)
            missing |= own
        for earlier, names in self._by_run(missing):
            self._fetch(earlier, {name: missing[name] for name in names})
        if isinstance(transport, RemoteTransport):
            with cache.workspace() as scratch:
                if self._gather(missing, scratch):
                    _upload(scratch, transport, run, site_folder, cache)
        else:
            self._gather(missing, Path(site_folder))

    def _best(self, link: Link, best: Best, reused: list[str]) -> list[str]:
        values, patterns = {}, self._graph.plans[link.step].metrics
        for earlier, names in self._by_run(reused):
            there = {self._origins[name].unit: name for name in names}
            units = unit_files.of_units(earlier.select(list(there)), patterns)
            for row in rows.gather(units, [], Problems()):
                values[there[row.unit]] = row.metrics.get(best.metric)
        known = {n: v for n in reused if (v := values[n]) is not None and not math.isnan(v)}
        if not known and len(reused) == len(link.units):
            raise InputError(
                f'best: no unit of {link.step} gave a number for the metric "{best.metric}". Have '
                "them write it to metrics.json, or name one that `packjob results` shows."
            )
        winners = sorted(known, key=known.__getitem__, reverse=best.goal == "max")[:1]
        for name in winners:
            self._scores[name][best.metric] = known[name]
        return winners

    def _by_run(self, wanted: Iterable[str]) -> Iterator[tuple[Run, list[str]]]:
        names = defaultdict(list)
        for name in wanted:
            names[self._origins[name].run].append(name)
        return ((Run(self._runs / run), own) for run, own in names.items())

    def _link(self, host: Transport, folder: str, earlier: str, wanted: Wanted) -> Wanted:
        """Link outputs from the folder of an earlier run, and return those that it lacks."""
        targets = {
            f"{RunLayout.REUSED}/{name}/{OUTPUTS}/{path}": (name, path)
            for name, paths in wanted.items()
            for path in paths
        }
        lines = [
            f"{earlier}/{RunLayout.UNITS}/{self._origins[name].unit}\t{path}\t{target}"
            for target, (name, path) in targets.items()
        ]
        command = process.script(dependencies.receive_script(), "keep")
        missing = defaultdict(set)
        for target in host.run(folder, command, lines).output_of("linking").splitlines():
            missing[targets[target][0]].add(targets[target][1])
        return dict(missing)

    def _fetch(self, earlier: Run, wanted: Wanted) -> None:
        chosen = earlier.select([self._origins[name].unit for name in wanted])
        if not all(map(earlier.is_fetched, chosen.units)):
            paths = set().union(*wanted.values())
            only = [] if "." in paths else [re.sub(r"([][*?\\ ])", r"\\\1", f"/{p}") for p in paths]
            with suppress(
                fetcher.NoMatchError
            ):  # it has no such output, which the job then reports
                fetcher.fetch(chosen, only)

    def _gather(self, wanted: Wanted, folder: Path) -> bool:
        """Link outputs from this machine into a folder, add the scores, and return if any is."""
        for earlier, names in self._by_run(wanted):
            own = {name: wanted[name] for name in names}
            self._link(LocalTransport(), str(folder), str(earlier.path), own)
        for name, values in self._scores.items():
            (unit := folder / RunLayout.REUSED / name).mkdir(parents=True, exist_ok=True)
            (unit / SCORES).write_text(scores.as_text(values))
        return (folder / RunLayout.REUSED).exists()


def _upload(folder: Path, host: RemoteTransport, run: Path, site_folder: str, cache: Cache) -> None:
    blob = input_archives.pack_output(cache, folder, RunLayout.REUSED)
    host.store.upload_missing([blob], cache, run)
    unpack = ["tar", "--no-same-owner", "-xpf", f"../../{BLOBS}/{blob.sha256}"]
    if (reply := host.run(site_folder, unpack)).code:
        raise PackjobError(
            f"{host.name}: the outputs of the reused steps cannot be unpacked: {reply.cause}. "
            "Check your quota there."
        )
